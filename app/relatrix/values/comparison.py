"""Whether values are the same, whichever format they came in: one by one, or as hashes of whole rows.

3 and 3.0 are always the same. As a category or a text, so are 3 and "3".
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.values import arrays

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def are_same(left: pa.RecordBatch, right: pa.RecordBatch, textual: Mask) -> Mask:
    """For each position. ``textual`` says where the value is a category's or a text's."""
    left_forms, left_numbers, left_texts = _normalise(left, textual)
    right_forms, right_numbers, right_texts = _normalise(right, textual)
    same_texts = pc.equal(left_texts, right_texts).to_numpy(zero_copy_only=False)
    return np.asarray((left_forms == right_forms) & (left_numbers == right_numbers) & same_texts)


def hash_cells(fields: NDArray[np.integer], values: pa.RecordBatch, textual: Mask) -> Hashes:
    """A hash of each field with its value, and 0 for a blank. Their sum is a row's. It holds within one process."""
    forms, numbers, texts = _normalise(values, textual)
    coded = texts.dictionary_encode()
    distinct = coded.dictionary.to_numpy(zero_copy_only=False)
    text_hashes = np.fromiter(map(hash, distinct), np.int64, len(distinct))[coded.indices.to_numpy()]
    places = scramble(fields.astype(np.uint64) << np.uint64(8) | forms.astype(np.uint64))
    hashes = scramble(scramble(places + numbers.view(np.uint64)) + text_hashes.view(np.uint64))
    return np.where(forms == arrays.NOTHING, np.uint64(0), hashes)


def scramble(keys: Hashes) -> Hashes:
    """The last step of SplitMix64, after which sums of different keys hardly ever agree."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def _normalise(values: pa.RecordBatch, textual: Mask) -> tuple[NDArray[np.int8], NDArray[np.float64], pa.Array]:
    """Forms, numbers and texts that are equal wherever the values are the same."""
    forms = values["form"].to_numpy()
    texts = values["text"]
    as_words = textual & (forms != arrays.NOTHING) & (forms != arrays.TEXT)
    if as_words.any():
        words = arrays.as_text(values.filter(as_words)).combine_chunks().cast(pa.string())
        texts = pc.replace_with_mask(texts, pa.array(as_words), words)
    numbers = np.where(as_words, 0.0, values["number"].to_numpy()) + 0.0  # adding zero turns -0.0 into 0.0
    forms = np.where(as_words, arrays.TEXT, np.where(forms == arrays.INTEGER, arrays.REAL, forms))
    return forms.astype(np.int8), numbers, texts
