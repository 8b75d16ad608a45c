"""A model version as files. It writes only what the version before it lacks, and borrows the rest.

A *borrowed* tensor is another file's of the same name, with some rows replaced or added. The version's own file holds
just those rows. No file borrows from one that itself borrows that tensor, so a version never depends on a chain.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from relatrix.engine import model_file
from relatrix_models.data import Ids, amended, differing, no_ids
from relatrix_models.fitting import Tensors, select_prefix

_FEWEST_BORROWED_BYTES = 1 << 14  # a smaller tensor is written again
_MOST_CHANGED_SHARE = 1 / 8  # so is one in which more of the rows differ
_LEAST_USED_SHARE = 1 / 4  # of a file that is kept for another version's sake
_FEWEST_FACT_BYTES = 1 << 22  # that get a file of their own

# How the names of tensors start.
_FACTS = ("ranker.graph.facts", "ranker.graph.indexes.")
_IDS = "ids."
_CHANGED_ROWS = "changed_rows."
_CHANGED_VALUES = "changed_values."


class File(NamedTuple):
    name: str
    sha256: str


class Origin(NamedTuple):
    """A tensor as a file holds it, before any version changed its rows."""

    file: File
    tensor: NDArray[Any]
    share: float  # of that file's size


class _Loan(NamedTuple):
    """Where a tensor is borrowed from."""

    file: File
    changed_rows: Ids


@dataclass(frozen=True, eq=False)
class Version:
    """A version as it was read: every tensor whole, and where each came from."""

    tensors: Tensors = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)

    @property
    def ids(self) -> Tensors:
        """The store's ids of the "entities" and the "relations". Empty for a version in one file, which has names."""
        return select_prefix(_IDS, self.tensors)

    def as_one_file(self, names: Mapping[str, list[str]]) -> bytes:
        """A file that needs no other, given the names of the "entities" and the "relations"."""
        tensors = {name: tensor for name, tensor in self.tensors.items() if not name.startswith(_IDS)}
        return bytes(model_file.encode(tensors, {"options": self.metadata["options"], **names}))


def read(own: File, parts: Mapping[str, str], open_file: Callable[[File], model_file.Contents]) -> Version:
    """The version whose own file this is. ``parts`` has the checksum of each file that it borrows from, by name."""
    own_tensors, metadata = open_file(own)
    lenders = {}
    for file_name, sha256 in parts.items():
        file = File(file_name, sha256)
        lent_tensors, _ = open_file(file)
        lenders[file_name] = _list_origins(file, lent_tensors)

    tensors = dict(own_tensors)
    origins = _list_origins(own, own_tensors)
    for name, (file_name, length) in metadata.get("borrowed", {}).items():
        origins[name] = lenders[file_name][name]
        tensor = origins[name].tensor
        changed_rows = tensors.pop(_CHANGED_ROWS + name)
        changed_values = tensors.pop(_CHANGED_VALUES + name)
        if len(changed_rows) or length != len(tensor):
            tensor = amended(tensor, length, changed_rows)
            tensor[changed_rows] = changed_values
        tensors[name] = tensor
    return Version(tensors, metadata, origins)


def _list_origins(file: File, tensors: Tensors) -> dict[str, Origin]:
    file_bytes = max(sum(tensor.nbytes for tensor in tensors.values()), 1)
    return {name: Origin(file, tensor, tensor.nbytes / file_bytes) for name, tensor in tensors.items()}


def write(
    tensors: Tensors,
    ids: Tensors,
    name_of: Callable[[int], str],
    options: Mapping[str, Any],
    lender: Version,
    save: Callable[[model_file.Encoded], File],
) -> tuple[File, dict[str, str]]:
    """Save a model's tensors, borrowing from the files of ``lender``. Returns the ``own`` and ``parts`` of ``read``.

    ``ids`` has the store's ids of the "entities" and the "relations", and ``options`` those of the training.
    """
    own = tensors | {_IDS + kind: numbers for kind, numbers in ids.items()}
    loans = _find_loans(own, lender.origins)

    # Many facts get a file of their own, which a fresh training of the same graph can borrow too.
    facts = {name: tensor for name, tensor in own.items() if name.startswith(_FACTS) and name not in loans}
    if sum(tensor.nbytes for tensor in facts.values()) >= _FEWEST_FACT_BYTES:
        facts_file = save(model_file.encode(facts, {}))
        loans |= {name: _Loan(facts_file, no_ids()) for name in facts}

    if not loans:
        names = {kind: list(map(name_of, numbers.tolist())) for kind, numbers in ids.items()}
        return save(model_file.encode(tensors, {"options": options, **names})), {}

    borrowed = {}
    for name, loan in loans.items():
        tensor = own.pop(name)
        borrowed[name] = loan.file.name, len(tensor)
        own[_CHANGED_ROWS + name] = loan.changed_rows
        own[_CHANGED_VALUES + name] = tensor[loan.changed_rows]
    parts = {loan.file.name: loan.file.sha256 for loan in loans.values()}
    return save(model_file.encode(own, {"options": options, "borrowed": borrowed})), parts


def _find_loans(tensors: Tensors, origins: Mapping[str, Origin]) -> dict[str, _Loan]:
    """The tensors that are worth borrowing, by name."""
    loans = {}
    used_share: dict[File, float] = defaultdict(float)
    for name in sorted(tensors.keys() & origins.keys()):
        tensor = tensors[name]
        origin = origins[name]
        has_same_rows = tensor.dtype == origin.tensor.dtype and tensor.shape[1:] == origin.tensor.shape[1:]
        if tensor.nbytes < _FEWEST_BORROWED_BYTES or not has_same_rows:
            continue
        changed_rows = differing(tensor, origin.tensor)
        if len(changed_rows) <= _MOST_CHANGED_SHARE * len(tensor):
            loans[name] = _Loan(origin.file, changed_rows)
            used_share[origin.file] += origin.share
    return {name: loan for name, loan in loans.items() if used_share[loan.file] >= _LEAST_USED_SHARE}
