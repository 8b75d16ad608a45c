"""A model version as files. It writes only what the version before it lacks, and borrows the rest.

A borrowed tensor is another file's of the same name, with some rows replaced or added. No file borrows from one that
itself borrows that tensor, so a version never depends on a chain.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relatrix.engine import model_file
from relatrix_models.data import amended, differing
from relatrix_models.fitting import Tensors, select_prefix

_FEWEST_BYTES, _MOST_CHANGED = 1 << 14, 1 / 8  # of a tensor worth borrowing
_LEAST_USED = 1 / 4  # of a file that is kept for another version's sake
_FACTS, _FEWEST_FACT_BYTES = ("ranker.graph.facts", "ranker.graph.indexes."), 1 << 22
_IDS, _ROWS, _VALUES = "ids.", "changed_rows.", "changed_values."


class File(NamedTuple):
    name: str
    sha256: str


class Origin(NamedTuple):
    """A tensor as a file holds it."""

    file: File
    tensor: NDArray[Any]
    share: float  # of that file


@dataclass(frozen=True, eq=False)
class Version:
    tensors: Tensors = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)

    @property
    def ids(self) -> Tensors:
        """The store's id for each entity and relation. A version in one file has their names instead."""
        return select_prefix(_IDS, self.tensors)

    def as_one_file(self, names: Mapping[str, list[str]]) -> bytes:
        tensors = {name: tensor for name, tensor in self.tensors.items() if not name.startswith(_IDS)}
        return bytes(model_file.encode(tensors, {"options": self.metadata["options"], **names}))


def read(own: File, parts: Mapping[str, str], opened: Callable[[File], model_file.Contents]) -> Version:
    """``parts`` has the checksum of each other file that the version needs."""
    held, metadata = opened(own)
    origins = _origins(own, held)
    lenders = {name: _origins(File(name, sha256), opened(File(name, sha256))[0]) for name, sha256 in parts.items()}
    tensors = dict(held)
    for name, (file, length) in metadata.get("borrowed", {}).items():
        origins[name] = lenders[file][name]
        tensors[name], rows, values = origins[name].tensor, tensors.pop(_ROWS + name), tensors.pop(_VALUES + name)
        if len(rows) or length != len(tensors[name]):
            tensors[name] = amended(tensors[name], length, rows)
            tensors[name][rows] = values
    return Version(tensors, metadata, origins)


def _origins(file: File, tensors: Tensors) -> dict[str, Origin]:
    size = max(sum(tensor.nbytes for tensor in tensors.values()), 1)
    return {name: Origin(file, tensor, tensor.nbytes / size) for name, tensor in tensors.items()}


def write(
    tensors: Tensors,
    ids: Tensors,
    name_of: Callable[[int], str],
    options: Mapping[str, Any],
    lender: Version,
    save: Callable[[model_file.Encoded], File],
) -> tuple[File, dict[str, str]]:
    """The version's own file, and its parts. Many facts get a file of their own, which a retrain can borrow too."""
    own = tensors | {_IDS + kind: numbers for kind, numbers in ids.items()}
    loans = _loans(own, lender.origins)
    facts = {name: tensor for name, tensor in own.items() if name.startswith(_FACTS) and name not in loans}
    if sum(tensor.nbytes for tensor in facts.values()) >= _FEWEST_FACT_BYTES:
        file = save(model_file.encode(facts, {}))
        loans |= {name: (file, np.empty(0, dtype=np.int64)) for name in facts}
    if not loans:
        names = {kind: list(map(name_of, numbers.tolist())) for kind, numbers in ids.items()}
        return save(model_file.encode(tensors, {"options": options, **names})), {}
    borrowed = {name: (file.name, len(own[name])) for name, (file, _) in loans.items()}
    for name, (_, rows) in loans.items():
        own |= {_ROWS + name: rows, _VALUES + name: own.pop(name)[rows]}
    parts = {file.name: file.sha256 for file, _ in loans.values()}
    return save(model_file.encode(own, {"options": options, "borrowed": borrowed})), parts


def _loans(tensors: Tensors, origins: Mapping[str, Origin]) -> dict[str, tuple[File, NDArray[np.int64]]]:
    """For each tensor worth borrowing: from which file, and the rows that differ."""
    loans, used = {}, Counter[File]()
    for name in tensors.keys() & origins.keys():
        ours, (file, theirs, share) = tensors[name], origins[name]
        if ours.nbytes >= _FEWEST_BYTES and (ours.dtype, ours.shape[1:]) == (theirs.dtype, theirs.shape[1:]):
            rows = differing(ours, theirs)
            if len(rows) <= _MOST_CHANGED * len(ours):
                loans[name] = file, rows
                used[file] += share  # type: ignore[assignment]
    return {name: loan for name, loan in sorted(loans.items()) if used[loan[0]] >= _LEAST_USED}
