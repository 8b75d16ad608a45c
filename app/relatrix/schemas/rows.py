"""Replies as tables: a pandas frame on request, and HTML in a notebook."""

from abc import ABCMeta
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from html import escape
from typing import Any, NamedTuple, cast, get_args

from pydantic import BaseModel

SHOWN_ROWS = 20
_LONGEST_CELL = 200

Row = dict[str, Any]


class Table(NamedTuple):
    rows: list[Row]
    columns: Sequence[str] = ()  # those that it has even where no row does
    notes: Sequence[str] = ()
    labels: Any = None  # of the rows, where they answer those of a pandas frame

    @classmethod
    def of(cls, reply: BaseModel, field: str, *notes: str) -> "Table":
        """From a reply's list, with its warnings."""
        (kind,) = get_args(type(reply).model_fields[field].annotation)
        said = [*notes, *remarks(reply.model_dump(include={"warnings", "stale"}))]
        return cls.listing(getattr(reply, field), kind)._replace(notes=said)

    @classmethod
    def listing(cls, items: Iterable[BaseModel], kind: type[BaseModel]) -> "Table":
        columns = list(flat({name: () for name, field in kind.model_fields.items() if field.exclude_if is None}))
        return cls([flat(item.model_dump()) for item in items], columns)

    def headings(self) -> list[str]:
        return list(dict.fromkeys(name for row in (*self.rows, self.columns) for name in row))


def flat(fields: Row) -> Row:
    """With a column for each end of an interval, and warnings as their text."""
    row: Row = {}
    for name, value in fields.items():
        if name == "interval":
            row["low"], row["high"] = value or (None, None)
        else:
            row[name] = " ".join(one["detail"] for one in value) or None if name == "warnings" else value
    return row


def remarks(fields: Row) -> list[str]:
    stale = ["The graph has changed since the model read it."] * bool(fields.get("stale"))
    return [*(f"Warning: {one['detail']}" for one in fields.get("warnings", ())), *stale]


def figures(fields: Row, prefix: str = "") -> Iterator[Row]:
    """A row for each single value, however deep it lies."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from figures(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield {"name": prefix + name, "value": value}


class HasRows:
    """What holds rows. Jupyter shows it as a table."""

    def _table(self, most: int | None = None) -> Table:
        """``most`` says that no more rows are needed, for where they have to be fetched."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """A pandas DataFrame."""
        pandas, table = pandas_module(), self._table()
        return pandas.DataFrame(table.rows, columns=table.headings(), index=table.labels)

    def _repr_html_(self) -> str:
        table = self._table(SHOWN_ROWS + 1)
        headings, shown = table.headings(), table.rows[:SHOWN_ROWS]
        head = "".join(f"<th>{_text(name)}</th>" for name in headings)
        body = "".join(f"<tr>{''.join(f'<td>{_text(row.get(name))}</td>' for name in headings)}</tr>" for row in shown)
        more = [f"The first {SHOWN_ROWS} rows. to_pandas() has them all."] * (len(table.rows) > SHOWN_ROWS)
        notes = "".join(f"<p>{escape(note)}</p>" for note in (*more, *table.notes))
        # These classes keep Jupyter from typesetting the text between two dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<table class="dataframe"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}</div>'
        )


class IsRow(BaseModel):
    """Passes for a mapping, which is what pandas needs to make a list of these a table, and not cells of tuples.

    It iterates as any pydantic model does. It has no length, or NumPy would take it for a sequence.
    """

    def keys(self) -> KeysView[str]:
        return vars(self).keys()

    def values(self) -> ValuesView[Any]:
        return vars(self).values()

    def items(self) -> ItemsView[str, Any]:
        return vars(self).items()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


cast(ABCMeta, Mapping).register(IsRow)


def pandas_module() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas. Install it with `pip install pandas`.") from error
    return pandas


def _text(value: object) -> str:
    if isinstance(value, float):
        value = f"{value:.4g}" if abs(value) < 1 else round(value, 3)
    text = "" if value is None or value == [] else str(value)
    return escape(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…")
