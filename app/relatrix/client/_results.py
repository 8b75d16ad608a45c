"""Lists, batches and vectors, as the client gives them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pydantic import BaseModel

from relatrix.schemas import limits
from relatrix.schemas.common import Failure, Reply
from relatrix.schemas.lookups import FoundEntity, LookedUp
from relatrix.schemas.questions import Answer, Answers
from relatrix.schemas.rows import HasRows, Row, Table, flat, pandas_module

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

R = TypeVar("R", bound=BaseModel)


class Listing(HasRows, Iterator[R]):
    """An iterator that fetches a page at a time. As a table it is fetched anew from its start, and is not used up."""

    def __init__(self, kind: type[R], fetch: Callable[[int], Iterator[R]]) -> None:
        self._kind, self._fetch, self._items = kind, fetch, fetch(limits.PAGE_ITEMS)

    def __next__(self) -> R:
        return next(self._items)

    def _table(self, most: int | None = None) -> Table:
        return Table.listing(islice(self._fetch(most or limits.PAGE_ITEMS), most), self._kind)


class Results(HasRows, list[R | Failure]):
    """A batch's results, in order. As a table, each row also has what was asked, and the `error` of a failure."""

    def __init__(
        self,
        results: Iterable[R | Failure],
        kind: type[BaseModel] = Reply,
        asked: Sequence[Any] = (),
        labels: Any = None,
    ) -> None:
        """The results alone will do, as for any list, since ``dataclasses.asdict`` and its like copy one so."""
        super().__init__(results)
        self._kind, self._labels = kind, labels
        self._asked: list[tuple[Any, Any]] = list(zip_longest(asked, self))  # the list itself may be sorted

    def _table(self, most: int | None = None) -> Table:
        if self._kind is Answers:  # a row for each answer
            rows = [row for place, pair in enumerate(self._asked[:most]) for row in self._answers(place, *pair)]
            return Table(rows, ["query", *Table.listing([], Answer).columns])
        if self._kind is LookedUp:  # a row for each asked one, so that it can be joined to them
            rows = [_likeliest(result) for _, result in self._asked[:most]]
            return Table(rows, Table.listing([], FoundEntity).columns, labels=self._labels)
        rows = [_question(asked) | _outcome(result) for asked, result in self._asked[:most]]
        return Table(rows, Table.listing([], self._kind).columns, labels=self._labels)

    def _answers(self, place: int, asked: Any, result: Any) -> list[Row]:
        question = {"query": place if self._labels is None else self._labels[place]} | _question(asked)
        outcome = _outcome(result)
        return [question | answer | outcome for answer in outcome.pop("answers", None) or [{}]]


def _question(asked: Any) -> Row:
    """A term that is only a name is shown as one. A query's options are left out, since answers have a `known` too."""
    wanted = ("subject", "relation", "object", "path", "all_of", "any_of", "entity", "attribute", "left", "right")
    given = dict(asked) if isinstance(asked, Mapping | BaseModel) else {}
    row = {name: value for name, value in given.items() if name in wanted and value is not None}
    row = {
        name: one["subject"] if isinstance(one, dict) and [*one] == ["subject"] else one for name, one in row.items()
    }
    return {name: str(one) if isinstance(one, int) else one for name, one in row.items()}


def _likeliest(result: BaseModel) -> Row:
    """A look-up's best answer, unless "none" is likelier."""
    outcome = _outcome(result)
    answers = outcome.pop("answers", None)
    best: Row = answers[0] if answers and answers[0]["probability"] >= outcome["none_probability"] else {}
    return dict.fromkeys(FoundEntity.model_fields) | best | outcome


def _outcome(result: BaseModel) -> Row:
    return {"error": result.error.detail} if isinstance(result, Failure) else flat(result.model_dump())


class Embeddings(NamedTuple):
    names: list[str]
    vectors: "NDArray[np.float32]"  # a row for each name

    def to_pandas(self) -> Any:
        """A pandas DataFrame with the names as its index."""
        return pandas_module().DataFrame(self.vectors, index=self.names).rename_axis("name")

    def _repr_html_(self) -> str:
        pairs = zip(self.names, self.vectors, strict=True)
        return _Shown({"name": name, "vector": str(vector.round(3))} for name, vector in pairs)._repr_html_()


class _Shown(HasRows):
    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = rows

    def _table(self, most: int | None = None) -> Table:
        return Table(list(islice(self._rows, most)))
