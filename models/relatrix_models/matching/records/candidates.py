"""The blocking step: which pairs of records are worth comparing, at a bounded cost for each record."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Floats, Ids, pack, spans, unpack
from relatrix_models.matching.records.comparison import Records, rarity_of
from relatrix_models.matching.records.fields import Field, Texts
from relatrix_models.matching.records.words import code_points
from relatrix_models.matching.rivals import Sources, pair_keys

_NEIGHBOURS = 6
_NEIGHBOURS_IN_LARGE_TABLE = 4  # which bounds the memory
_LARGE_TABLE = 200_000
_RANDOM_PAIRS = (2000, 50_000)  # the fewest and the most
_GRAM_LETTERS = 4
_GRAM_BITS = 21  # enough for any character; a fourth one overflows, as in a hash
_WEIGHT_OF_GRAMS = 0.7  # beside whole words
# A query reads this many postings of its rarest terms: fewer in a large table, where there are rare terms enough.
_MOST_POSTINGS = 1000
_FEWEST_POSTINGS = 200
_POSTINGS_IN_ALL = 5_000_000
_QUERIES_AT_ONCE = 2000
_PAIRS_AT_ONCE = 50_000
_SORTED_FIELDS = 3


def pairs_between_things(vectors: sparse.csr_array, things: Ids, rng: np.random.Generator) -> Ids:
    """Keys of pairs in one table: a record of each thing, with one of each of the things nearest to it."""
    ids = np.unique(things)
    members = draw_members(things, ids, rng)
    drawn = vectors[members]
    ones, others, _ = nearest(drawn, drawn, _neighbours_for(len(ids)) + 1)
    ones, others = ones[ones != others], others[ones != others]
    # One record may be unlike the rest of its thing, so a second pair is drawn.
    again = pair_keys(draw_members(things, ids[ones], rng), draw_members(things, ids[others], rng))
    return np.concatenate([pair_keys(members[ones], members[others]), again])


def pairs_between_sources(vectors: sparse.csr_array, sources: Sources) -> Ids:
    """Keys of pairs of a record and one of its nearest in the other table."""
    left = vectors[: sources.left_count]
    right = vectors[sources.left_count :]
    count = _neighbours_for(vectors.shape[0])
    ones, their_partners, _ = nearest(left, right, count)
    others, partners, _ = nearest(right, left, count)
    return pair_keys(np.append(ones, partners), sources.left_count + np.append(their_partners, others))


def random_pairs(record_count: int, sources: Sources | None, rng: np.random.Generator) -> Ids:
    """Keys of pairs that are drawn evenly from all that there are."""
    draws = int(np.clip(record_count, *_RANDOM_PAIRS))
    left = rng.integers(sources.left_count if sources else record_count, size=draws)
    right = rng.integers(sources.left_count if sources else 0, record_count, size=draws)
    return pair_keys(left[left != right], right[left != right])


def _neighbours_for(record_count: int) -> int:
    return _NEIGHBOURS if record_count < _LARGE_TABLE else _NEIGHBOURS_IN_LARGE_TABLE


def hash_grams(words: Texts | Sequence[str]) -> tuple[Ids, Ids]:
    """Every run of four characters in the words, with their ends marked: the word's position, and the run's hash."""
    padded = [f" {word} ".ljust(_GRAM_LETTERS) for word in words]
    lengths = np.fromiter(map(len, padded), np.int64, len(padded))
    characters = code_points(padded)
    owners, starts = spans(lengths.cumsum() - lengths, lengths - _GRAM_LETTERS + 1)
    hashes = np.zeros(len(starts), dtype=np.int64)
    for offset in range(_GRAM_LETTERS):
        hashes = hashes * ((1 << _GRAM_BITS) + 1) + characters[starts + offset]
    return owners, hashes


def record_vectors(records: Records, field_weights: Doubles) -> sparse.csr_array:
    """A TF-IDF vector of length 1 for each record, over words, runs of four characters and numbers.

    It does not matter in which field a word stands. Terms that only one record has are then left out.
    """
    word_ids: dict[str, int] = {}
    of_fields = []
    for field in records.fields:
        words = records.words.get(field)
        # A number is one term, which only its own field has.
        terms = f"{field.headings[0]} " + field.texts if words is None else words.vocabulary
        term_ids = np.array([word_ids.setdefault(term, len(word_ids)) for term in terms], dtype=np.int32)
        of_values = sparse.eye_array(len(terms), format="csr", dtype=np.float32) if words is None else words.of_texts
        of_fields.append((of_values, term_ids))

    grams_of_words = _grams_of_words(list(word_ids))
    vectors = sparse.csr_array((records.count, len(word_ids) + grams_of_words.shape[1]), dtype=np.float32)
    for field, (of_values, term_ids), weight in zip(records.fields, of_fields, field_weights, strict=True):
        words_of_values = sparse.csr_array(
            (of_values.data, term_ids[of_values.indices], of_values.indptr), shape=(len(field.texts), len(word_ids))
        )
        has_grams = field.numbers is None and not field.is_prose
        grams_of_values = words_of_values @ (grams_of_words if has_grams else grams_of_words[:, :0])
        grams_of_values.resize((len(field.texts), grams_of_words.shape[1]))
        values_of_records = _values_of_records(field)
        holders = values_of_records[records.counted].sum(axis=0)
        parts = [
            _tf_idf(words_of_values, holders, len(records.counted)) * np.float32(weight),
            _tf_idf(grams_of_values, holders, len(records.counted)) * np.float32(weight * _WEIGHT_OF_GRAMS),
        ]
        vectors += values_of_records @ sparse.hstack(parts, format="csr")

    lengths = np.sqrt(vectors.power(2).sum(axis=1)) + 1e-9
    vectors.data /= lengths.astype(np.float32).repeat(np.diff(vectors.indptr))
    is_shared = np.bincount(vectors.indices, minlength=vectors.shape[1]) > 1
    vectors.data *= is_shared[vectors.indices]
    vectors.eliminate_zeros()
    vectors.sort_indices()
    return vectors


def cosines(vectors: sparse.csr_array, keys: Ids) -> Floats:
    """The dot products of the pairs of rows that have these keys."""
    found = np.empty(len(keys), dtype=np.float32)
    for first in range(0, len(keys), _PAIRS_AT_ONCE):
        left, right = unpack(keys[first : first + _PAIRS_AT_ONCE])
        found[first : first + _PAIRS_AT_ONCE] = vectors[left].multiply(vectors[right]).sum(axis=1)
    return found


def _grams_of_words(terms: list[str]) -> sparse.csr_array:
    """(terms, grams). The terms of numbers, which alone have a space, have none."""
    words = np.flatnonzero([" " not in term for term in terms])
    owners, hashes = hash_grams([terms[word] for word in words])
    grams, gram_ids = np.unique(hashes, return_inverse=True)
    positions = words[owners].astype(np.int32), gram_ids.astype(np.int32)
    return sparse.csr_array((np.ones(len(owners), np.float32), positions), shape=(len(terms), len(grams)))


def _values_of_records(field: Field) -> sparse.csr_array:
    """(records, values), with a 1 for each filled cell."""
    filled = np.flatnonzero(field.is_filled)
    positions = filled.astype(np.int32), field.codes[filled].astype(np.int32)
    return sparse.csr_array((np.ones(len(filled), np.float32), positions), shape=(len(field.codes), len(field.texts)))


def _tf_idf(terms_of_values: sparse.csr_array, holders_of_values: Doubles, thing_count: int) -> sparse.csr_array:
    """Each value's terms, weighted by rarity. A value's length is the root of its rarest term's rarity."""
    binary = terms_of_values.sign()
    binary.data = rarity_of(holders_of_values @ binary, thing_count).astype(np.float32)[binary.indices]
    if binary.nnz:
        scales = np.sqrt(binary.max(axis=1).toarray() / (binary.power(2).sum(axis=1) + 1e-9))
        binary.data *= scales.astype(np.float32).repeat(np.diff(binary.indptr))
    return binary


def _postings_for(record_count: int) -> int:
    return min(max(_POSTINGS_IN_ALL // record_count, _FEWEST_POSTINGS), _MOST_POSTINGS)


def nearest(queries: sparse.csr_array, stored: sparse.csr_array, count: int) -> tuple[Ids, Ids, Doubles]:
    """Each query with the ``count`` stored vectors that overlap it most: its row, their rows, and the overlaps."""
    postings = stored.T.tocsr()
    posting_counts = np.diff(postings.indptr).astype(np.int64)
    most_postings = _postings_for(max(queries.shape[0], 1))
    askers, found, overlaps = [np.empty(0, np.int64)], [np.empty(0, np.int64)], [np.empty(0)]
    for first in range(0, queries.shape[0], _QUERIES_AT_ONCE):
        batch = queries[first : first + _QUERIES_AT_ONCE]
        products = keep_rarest_terms(batch, posting_counts[batch.indices], most_postings) @ postings
        rows, entries = largest_in_rows(products, count)
        askers.append(first + rows)
        found.append(products.indices[entries])
        overlaps.append(products.data[entries])
    return np.concatenate(askers), np.concatenate(found), np.concatenate(overlaps)


def keep_rarest_terms(queries: sparse.csr_array, costs: Ids, budget: int) -> sparse.csr_array:
    """Drop each query's costliest terms, in place, until the rest are within the budget. Each entry has a cost."""
    rows = np.arange(queries.shape[0]).repeat(np.diff(queries.indptr))
    order = np.argsort(pack(rows, costs))
    spent = np.concatenate([[0], costs[order].cumsum()])
    queries.data[order[spent[1:] - spent[queries.indptr[rows]] > budget]] = 0
    queries.eliminate_zeros()
    return queries


def largest_in_rows(matrix: sparse.csr_array, count: int) -> tuple[Ids, Ids]:
    """The rows, and the positions in ``matrix.data``, of each row's ``count`` largest entries."""
    sizes = np.minimum(np.diff(matrix.indptr), count)
    within_rows = [np.empty(0, np.int64)]
    for start, end in pairwise(matrix.indptr.tolist()):
        is_crowded = end - start > count
        within_rows.append(
            matrix.data[start:end].argpartition(-count)[-count:] if is_crowded else np.arange(end - start)
        )
    rows = np.arange(matrix.shape[0]).repeat(sizes)
    return rows, matrix.indptr[rows] + np.concatenate(within_rows)


def sorted_neighbours(fields: Sequence[Field]) -> Ids:
    """Keys of records that are adjacent when sorted by one field and then the next, and equal in both.

    They are what the index misses where each of a record's values is common.
    """
    keys = [np.empty(0, np.int64)]
    for position, first in enumerate(fields[:_SORTED_FIELDS]):
        others = [*fields[position + 1 :], *fields[:position]][:_SORTED_FIELDS]
        order = np.lexsort([field.codes for field in [*reversed(others), first]])
        is_pair = np.ones(len(order) - 1, dtype=bool)
        for field in [first, *others[:1]]:
            is_pair &= (field.codes[order[:-1]] == field.codes[order[1:]]) & field.is_filled[order[1:]]
        keys.append(pair_keys(order[:-1], order[1:])[is_pair])
    return np.concatenate(keys)


def draw_members(groups: Ids, wanted: Ids, rng: np.random.Generator) -> Ids:
    """A random record of each of the ``wanted`` groups, where ``groups`` has each record's."""
    sizes = np.bincount(groups)
    starts = sizes.cumsum() - sizes
    return np.asarray(np.argsort(groups, kind="stable")[starts[wanted] + rng.integers(sizes[wanted])])


def pairs_within(groups: Ids, partners: int, rng: np.random.Generator) -> Ids:
    """Keys that join each record to the next few of its group, in a random order."""
    order = np.lexsort([rng.random(len(groups)), groups])
    keys = [np.empty(0, np.int64)]
    for step in range(1, partners + 1):
        keys.append(pair_keys(order[:-step], order[step:])[groups[order[:-step]] == groups[order[step:]]])
    return np.concatenate(keys)
