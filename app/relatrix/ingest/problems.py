"""The refusals that an import can end in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from relatrix.schemas.common import Refusal

_SHOWN_CHARACTERS = 80
_SHOWN_ITEMS = 25
_IN_MEMORY_BYTES = 64 * 2**20


def unreadable(cause: str, line: int | None = None, code: str = "unreadable_file") -> Refusal:
    """A 422 for a file that cannot be read. `cause` starts in lower case, since any line goes before it."""
    detail = f"Line {line}: {cause}" if line else cause[0].upper() + cause[1:]
    return Refusal(422, code, detail, line=line)


def ambiguous(cause: str, line: int | None = None) -> Refusal:
    """A 422 for a file that can be read in several ways. `cause` names the option that settles it."""
    return unreadable(cause, line, "ambiguous_file")


def bad_option(cause: str) -> Refusal:
    """A 422 for an option that is wrong, or that does not suit the file."""
    return Refusal(422, "invalid_option", cause)


def require_fits_memory(size: int) -> None:
    """Raises a 413 if a file of `size` bytes is too large for a parser that holds ten times that in memory."""
    if size > _IN_MEMORY_BYTES:
        raise Refusal(413, "too_large", f"This format may hold {_IN_MEMORY_BYTES:,} bytes, unpacked. Save it as CSV.")


def too_large(max_bytes: int) -> Refusal:
    """A 413 for a file that unpacks to more than `max_bytes`."""
    return Refusal(413, "too_large", f"Unpacked, the file is over the limit of {max_bytes:,} bytes. Split it.")


@contextmanager
def damage_refused(what: str) -> Iterator[None]:
    """Turns any exception into a 422 that calls the `what` damaged. Some libraries raise almost anything then."""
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
    if not texts:
        return "(none)"
    more = ", …" if len(texts) > _SHOWN_ITEMS else ""
    return ", ".join(map(shown, texts[:_SHOWN_ITEMS])) + more
