"""The form in which texts are compared: words of small letters with no accents, parted by single spaces."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# In order: a pattern, and what replaces it.
_REWRITES = (
    (r"[\x{0300}-\x{036f}'’]", ""),  # accents, and the apostrophe of O'Neil
    ("ß", "ss"),
    (r"(\d)[.,](\d)", r"\1_\2"),  # 1.5 is neither 15 nor 1 and 5
    (r"[^\pL\pM\pN_]+", " "),
)


def normalise(texts: Sequence[str] | pa.Array) -> pa.Array:
    """One text for each that is given. A text with no letter or digit becomes empty."""
    plain = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.string()), "NFKD"))
    plain = pc.replace_substring(plain, "_", " ")
    for pattern, replacement in _REWRITES:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return pc.utf8_trim_whitespace(plain)
