"""What holds in a table, mined so that some errors do not hide it. See docs/cleaning.md."""

from relatrix_models.tables.constraints.constraint import Constraint
from relatrix_models.tables.constraints.mining import Constraints, mine_constraints

__all__ = ["Constraint", "Constraints", "mine_constraints"]
