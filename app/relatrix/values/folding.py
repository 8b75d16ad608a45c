"""Text as it is compared in a search: without letter case or accents."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđħı", "oldhi")  # Unicode does not take these apart


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_STROKED)
