"""Text files: decoding them, and reading them by lines in bounded memory."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import chardet

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, unreadable

LINE_BYTES = 4 * 2**20
_BLOCK_BYTES = 2**20
# Among the other encodings, a guess is too often wrong to act on.
_DETECTED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "windows-1252"]
_NOT_CHARACTER_SETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")


def blocks(file: BinaryIO, size: int = _BLOCK_BYTES) -> Iterator[bytes]:
    """The file from its start. Several of these may be under way at once."""
    offset = file.seek(0)
    while block := file.read(size):
        yield block
        offset = file.seek(offset + len(block))


def first_block(file: BinaryIO) -> bytes:
    return next(blocks(file, 2**16), b"")


def contains(file: BinaryIO, pattern: bytes) -> bool:
    return any(pattern in block for block in blocks(file))


def line_blocks(file: BinaryIO, skip: int = 0) -> Iterator[list[str]]:
    """The lines of a UTF-8 file after the first `skip`, many at a time, each with its CR, LF or CRLF."""
    rest, count = "", 0
    for text in codecs.iterdecode(blocks(file), "utf-8"):
        lines = io.StringIO(rest + text, newline="").readlines()
        rest = "" if text.endswith("\n") else lines.pop()
        yield lines[max(0, skip - count) :]
        count += len(lines)
        if len(rest) > LINE_BYTES:
            raise unreadable(f"the line is longer than {LINE_BYTES:,} characters. Check `format`.", count + 1)
    yield [rest] if rest and count >= skip else []


def numbered_lines(file: BinaryIO, skip: int = 0) -> Iterator[tuple[int, str]]:
    return enumerate(chain.from_iterable(line_blocks(file, skip)), skip + 1)


class LineFeeder:
    """Gives a parser at most one line a read, so that `line` says where the parser is."""

    def __init__(self, file: BinaryIO) -> None:
        self.line = 1
        self._pieces = (piece for block in blocks(file) for piece in block.splitlines(keepends=True))
        self._rest = self._last = b""

    def read(self, size: int) -> bytes:
        data = self._rest or next(self._pieces, b"")
        piece, self._rest = data[:size], data[size:]
        if piece:
            self.line += self._last == b"\n" or (self._last == b"\r" and piece != b"\n")
            self._last = piece[-1:]
        return piece


def decode(file: BinaryIO, target: BinaryIO, collector: Collector) -> str:
    """Copies the file as UTF-8 with no byte-order mark, and gives the encoding that it came in."""
    encoding = _encoding(file, collector)
    try:
        if "a".encode(encoding) and codecs.lookup(encoding).name in _NOT_CHARACTER_SETS:
            raise LookupError
    except (LookupError, ValueError):
        raise bad_option(f"There is no encoding {shown(encoding)}. Try encoding=utf-8 or windows-1252.") from None
    try:
        for index, text in enumerate(codecs.iterdecode(blocks(file), encoding)):
            target.write((text if index else text.lstrip("\ufeff")).encode())
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            target.write(error.object[: error.start].decode(encoding, "ignore").encode(errors="ignore"))
        line = 1 + max(sum(block.count(end) for block in blocks(target)) for end in (b"\n", b"\r"))
        remedy = "Save the whole file as UTF-8, or name its encoding, as in encoding=windows-1251"
        raise unreadable(f"the file is not valid {encoding} text. {remedy}.", line) from None
    return encoding


def _encoding(file: BinaryIO, collector: Collector) -> str:
    head = first_block(file)
    sample = next((block for block in blocks(file, 2**16) if not block.isascii() or b"\0" in block), b"")
    found = chardet.detect(sample, include_encodings=_DETECTED)["encoding"] or "utf-8"
    found = found.lower().replace("ascii", "utf-8")
    if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return found.removesuffix("-sig")
    if collector.options.encoding or found == "utf-8" or (found[:3] == "utf" and 16 * head.count(0) < len(head)):
        return collector.options.encoding or "utf-8"  # a stray NUL is not UTF-16
    if declared := _XML_ENCODING.match(head):
        return declared[1].decode().lower()
    # Western text has an accent here and there. Runs of them are another script, or UTF-8 with a damaged line.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    foreign = [run for run in runs if len(run) > 3 or run.decode(errors="ignore").encode() == run]
    if found == "windows-1252" and 4 * sum(map(len, foreign)) > sum(map(len, runs)):
        return "utf-8"
    collector.warn("encoding_guessed", f"The file was read as {found}. If accents look wrong, pass `encoding`.")
    return found
