"""Small tables for the learners, from plain columns."""

import numpy as np

from relatrix_models.data.table import Column, Table


def make_table(dates=(), **columns):
    """Numbers have NaN for a blank, and texts "". The columns named in `dates` are days since 1970."""
    built = []
    for name, values in columns.items():
        values = np.asarray(values)
        if values.dtype.kind == "U":
            built.append(Column.from_texts(name, [text or None for text in values.tolist()]))
        else:
            built.append(Column.from_numbers(name, values, "date" if name in dates else "number"))
    return Table("sheet", tuple(built))


def only_where(applies, values):
    """The values, and blanks elsewhere."""
    values = np.asarray(values)
    return np.where(applies, values, "" if values.dtype.kind == "U" else np.nan)


def without(rows, values):
    """The values with these rows blank."""
    return only_where(~np.isin(np.arange(len(values)), rows), values)
