"""What a name is. Every way in, whether JSON, query string or file, goes through ``clean_name``."""

import unicodedata
from typing import Annotated

from pydantic import BeforeValidator, StringConstraints

from relatrix.schemas.limits import NAME_BYTES

IDENTIFIER_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


def clean_name(text: str) -> str:
    """The name, trimmed and in Unicode NFC. Raises ValueError, with the reason, where there is none."""
    name = text.strip()
    if name.isascii():
        size = len(name)
    else:
        name = unicodedata.normalize("NFC", name)
        try:
            size = len(name.encode())
        except UnicodeEncodeError:
            raise ValueError("a name must be valid Unicode, and this one holds half of a surrogate pair") from None
    if not size:
        raise ValueError("a name cannot be empty")
    if size > NAME_BYTES:
        raise ValueError(f"a name holds at most {NAME_BYTES:,} UTF-8 bytes, and this one has {size:,}")
    if "\0" in name:
        raise ValueError("a name cannot hold the NUL character, which usually means a wrong encoding")
    return name


def _from_json(value: object) -> str:
    if isinstance(value, str):
        return clean_name(value)
    if isinstance(value, int) and not isinstance(value, bool):
        return clean_name(str(value))
    raise ValueError("a name is a string or an integer; put any other value in quotes")


Name = Annotated[str, BeforeValidator(_from_json, json_schema_input_type=str | int)]

# The name of a graph or a comparator. Unlike other names, it appears in URL paths.
Identifier = Annotated[str, StringConstraints(pattern=IDENTIFIER_PATTERN)]
