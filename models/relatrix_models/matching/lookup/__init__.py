"""Which row of a stored list is this one, if any?"""

from relatrix_models.matching.lookup.cells import LABEL, Cells
from relatrix_models.matching.lookup.stored_list import Answers, StoredList

__all__ = ["LABEL", "Answers", "Cells", "StoredList"]
