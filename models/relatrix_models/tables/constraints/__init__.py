"""What holds in a table, mined so that some errors do not hide it. See docs/constraints.md."""

from relatrix_models.tables.constraints.constraint import Constraint, show_value
from relatrix_models.tables.constraints.dependencies import held_out
from relatrix_models.tables.constraints.domains import find_step
from relatrix_models.tables.constraints.mining import Constraints, mine_constraints
from relatrix_models.tables.constraints.placeholders import drop_placeholders

__all__ = ["Constraint", "Constraints", "drop_placeholders", "find_step", "held_out", "mine_constraints", "show_value"]
