"""The refusals that an import can end in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from relatrix.schemas.common import Refusal

_SHOWN_CHARACTERS = 80
_SHOWN_ITEMS = 25
_IN_MEMORY_BYTES = 64 * 2**20


def unreadable(cause: str, line: int | None = None, code: str = "unreadable_file") -> Refusal:
    """`cause` starts in lower case, since the line, if there is one, goes before it."""
    return Refusal(422, code, f"Line {line}: {cause}" if line else cause[0].upper() + cause[1:], line=line)


def ambiguous(cause: str, line: int | None = None) -> Refusal:
    """The file can be read in several ways. The cause names the option that settles it."""
    return unreadable(cause, line, "ambiguous_file")


def bad_option(cause: str) -> Refusal:
    return Refusal(422, "invalid_option", cause)


def fits_memory(size: int) -> None:
    """For the formats whose parsers hold a whole file, at ten times its size and more."""
    if size > _IN_MEMORY_BYTES:
        raise Refusal(413, "too_large", f"This format may hold {_IN_MEMORY_BYTES:,} bytes, unpacked. Save it as CSV.")


def too_large(max_bytes: int) -> Refusal:
    return Refusal(413, "too_large", f"Unpacked, the file is over the limit of {max_bytes:,} bytes. Split it.")


@contextmanager
def damage_refused(what: str) -> Iterator[None]:
    """For the libraries in which a damaged file surfaces as almost any exception."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise unreadable(f"the {what} is damaged or cut short ({shown(str(error))}). Save it again.") from None


def shown(text: str) -> str:
    """The user's text for a message: quoted, short, and with unprintable characters spelled out."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def listed(texts: Sequence[str]) -> str:
    """The first of the texts, each as `shown` gives it."""
    more = ", …" if len(texts) > _SHOWN_ITEMS else ""
    return ", ".join(map(shown, texts[:_SHOWN_ITEMS])) + more or "(none)"
