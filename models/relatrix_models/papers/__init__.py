"""The experiments of both papers. Nothing that learns imports this package.

The names here are the toy graphs, and load no PyTorch. ``runner`` runs the experiments, and ``plot`` draws them.
"""

from relatrix_models.papers.experiment import PaperTable, Result
from relatrix_models.papers.tasks import arithmetic_facts, family_facts

__all__ = ["PaperTable", "Result", "arithmetic_facts", "family_facts"]
