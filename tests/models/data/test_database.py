import numpy as np

from relatrix_models.data.database import Database
from relatrix_models.data.table import NO_ROW, Column, ForeignKey, Table


def test_until_leaves_out_later_rows_and_those_that_belong_to_them():
    invoices = Table("invoice", (Column.from_numbers("day", [9, 1, 5], "date"),), time="day")
    belongs_to = ForeignKey("invoice", "invoice", np.array([0, 1, 2, NO_ROW]))
    lines = Table("line", (Column.from_texts("item", ["a", "b", None, "d"]),), foreign_keys=(belongs_to,))
    earlier = Database((invoices, lines)).until(5)
    assert earlier["invoice"]["day"].texts.to_pylist() == ["1970-01-02", "1970-01-06"]
    assert earlier["line"]["item"].texts.to_pylist() == ["b", None, "d"]
    assert earlier["line"].foreign_keys[0].rows.tolist() == [0, 1, NO_ROW]
