"""Which records are worth comparing: an inverted index, searched at a fixed cost for each record."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Ids, Mask, pack
from relatrix_models.matching.records.fields import Field, Records, unit_length
from relatrix_models.matching.rivals import pair_keys

_POSTINGS = 2000  # read for one record; twice as many found no more
_RECORDS_AT_ONCE = 500


def profiles(records: Records, fields: Sequence[Field]) -> sparse.csr_array:
    """One vector for each record. It does not matter in which field a word stands."""
    words = sum(unit_length(records.words(field).copy()) * np.float32(field.entropy**2 / 2 + 1e-3) for field in fields)
    texts = [records.shapes(field) * np.float32(field.entropy**2 + 1e-3) for field in fields if field.identifies]
    return unit_length(sparse.hstack([words, sum(texts)], format="csr") if texts else words)


def nearest(
    vectors: sparse.csr_array, asking: Ids, among: Ids, count: int, groups: Ids | None = None
) -> tuple[Ids, Ids, Doubles]:
    """Each asking record with its nearest and their overlaps, outside its own group. It may take one place itself."""
    postings = vectors[among].T.tocsr()
    lengths = np.diff(postings.indptr)
    found, overlaps, sizes = [among[:0]], [np.empty(0)], []
    for part in np.array_split(asking, len(asking) // _RECORDS_AT_ONCE + 1):
        products = _rarest(vectors[part], lengths) @ postings
        if groups is not None:
            products.data *= groups[among[products.indices]] != groups[part].repeat(np.diff(products.indptr))
        for start, end in pairwise(products.indptr.tolist()):
            row = products.data[start:end]
            best = row.argpartition(-count)[-count:] if len(row) > count else np.arange(len(row))
            found.append(products.indices[start + best])
            overlaps.append(row[best])
            sizes.append(len(best))
    left, right, overlap = asking.repeat(sizes), among[np.concatenate(found)], np.concatenate(overlaps)
    kept = (overlap > 0) & (left != right)
    return left[kept], right[kept], overlap[kept]


def _rarest(queries: sparse.csr_array, lengths: Ids) -> sparse.csr_array:
    """Without each query's commonest terms, as far as its postings would be too many."""
    rows, costs = np.arange(queries.shape[0]).repeat(np.diff(queries.indptr)), lengths[queries.indices]
    order = np.argsort(pack(rows, costs.astype(np.int64)), kind="stable")
    spent = np.concatenate([[0], costs[order].cumsum()])
    queries.data[order[spent[1:] - spent[queries.indptr[rows]] > _POSTINGS]] = 0
    queries.eliminate_zeros()
    return queries


def across(vectors: sparse.csr_array, second: Mask | None, count: int) -> Ids:
    """Keys of each record with its nearest: in the other source, if ``second`` marks one."""
    everyone = np.arange(vectors.shape[0])
    sides = [(everyone, everyone)] if second is None else [(everyone[one], everyone[~one]) for one in (second, ~second)]
    count += second is None
    return np.concatenate([pair_keys(*nearest(vectors, asking, among, count)[:2]) for asking, among in sides])


def copies(fields: Sequence[Field]) -> Ids:
    """Keys that chain equal records, which the index misses where each of their values is common."""
    codes = np.array([field.codes for field in fields])
    order = np.lexsort(codes)
    left, right = order[:-1], order[1:]
    equal = (codes[:, left] == codes[:, right]).all(axis=0) & (codes[:, left].max(axis=0) >= 0)
    return pair_keys(left[equal], right[equal])
