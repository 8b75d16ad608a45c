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

LINE_CHARACTERS = 16 * 2**20
_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 2**16
# chardet's names for the encodings that it may choose from. Among more, it takes `José` for Cyrillic.
_WITH_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")
_GUESSED = ("cp1252", "utf-16-le", "utf-16-be")
_CANDIDATES = ("ascii", "utf-8", *_WITH_BYTE_ORDER_MARK, *_GUESSED)
_USUAL_NAMES = {"ascii": "utf-8", "utf-8-sig": "utf-8", "cp1252": "windows-1252"}
_NOT_CHARACTER_SETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}


def blocks(file: BinaryIO, size: int = _BLOCK_BYTES) -> Iterator[bytes]:
    """The file from its start. Several of these may be under way at once."""
    offset = file.seek(0)
    while block := file.read(size):
        yield block
        offset = file.seek(offset + len(block))


def first_block(file: BinaryIO) -> bytes:
    """The file's first bytes, by which its format and encoding are told."""
    return next(blocks(file, _SAMPLE_BYTES), b"")


def contains(file: BinaryIO, byte: bytes) -> bool:
    """Whether the byte is anywhere in the file."""
    return any(byte in block for block in blocks(file))


def line_blocks(file: BinaryIO, skip: int = 0) -> Iterator[list[str]]:
    """The lines of a UTF-8 file after the first `skip`, many at a time, each with its CR, LF or CRLF."""
    unfinished = ""
    count = 0
    for text in codecs.iterdecode(blocks(file), "utf-8"):
        lines = io.StringIO(unfinished + text, newline="").readlines()
        if len(lines[0]) > LINE_CHARACTERS:
            raise unreadable(f"the line is longer than {LINE_CHARACTERS:,} characters. Check `format`.", count + 1)
        unfinished = "" if text.endswith("\n") else lines.pop()
        yield lines[max(0, skip - count) :]
        count += len(lines)
    yield [unfinished] if unfinished and count >= skip else []


def numbered_lines(file: BinaryIO, skip: int = 0) -> Iterator[tuple[int, str]]:
    """The lines of a UTF-8 file after the first `skip`, each after its number from 1."""
    return enumerate(chain.from_iterable(line_blocks(file, skip)), skip + 1)


class LineFeeder:
    """A file that gives a parser at most one line a read, so that `line` says where the parser is."""

    def __init__(self, file: BinaryIO) -> None:
        self.line = 1
        self._pieces = (piece for block in blocks(file) for piece in block.splitlines(keepends=True))
        self._unread = b""
        self._last_byte = b""

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, which never go past the end of a line. Empty at the end of the file."""
        data = self._unread or next(self._pieces, b"")
        piece = data[:size]
        self._unread = data[size:]
        if piece:
            if self._last_byte == b"\n" or (self._last_byte == b"\r" and piece != b"\n"):
                self.line += 1
            self._last_byte = piece[-1:]
        return piece


def decode(file: BinaryIO, target: BinaryIO, collector: Collector) -> str:
    """Copies the file to `target` as UTF-8 with no byte-order mark, and returns the encoding that it came in."""
    encoding = _choose_encoding(file, collector)
    try:
        for index, text in enumerate(codecs.iterdecode(blocks(file), encoding)):
            target.write((text if index else text.lstrip("\ufeff")).encode())
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # the text up to the fault gives its line
            target.write(error.object[: error.start].decode(encoding, "ignore").encode(errors="ignore"))
        line = 1 + max(sum(block.count(end) for block in blocks(target)) for end in (b"\n", b"\r"))
        remedy = "Save the whole file as UTF-8, or name its encoding, as in encoding=windows-1251"
        raise unreadable(f"the file is not valid {encoding} text. {remedy}.", line) from None
    return encoding


def _choose_encoding(file: BinaryIO, collector: Collector) -> str:
    """What a byte-order mark says, or else the option, or else chardet."""
    sample = first_block(file)
    if sample.isascii():
        sample += next((block for block in blocks(file, _SAMPLE_BYTES) if not block.isascii()), b"")
    declares_encoding = sample.startswith(b"<?xml")
    candidates = None if declares_encoding else _CANDIDATES
    found = chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"] or "utf-8"
    encoding = _USUAL_NAMES.get(found, found)

    if collector.options.encoding and found not in _WITH_BYTE_ORDER_MARK:
        return _require_character_set(collector.options.encoding)
    if found in _GUESSED and not declares_encoding:
        if _is_garbled(sample.decode(found, "replace")):
            return "utf-8"
        collector.warn("encoding_guessed", f"The file was read as {encoding}. If accents look wrong, pass `encoding`.")
    return encoding


def _is_garbled(text: str) -> bool:
    """A wrong guess gives runs of odd characters, where Western text has an accent here and there."""
    runs = [len(run) for run in re.findall(r"[^\x00-\x7f]+", text)]
    return 4 * sum(size for size in runs if size > 3) > sum(runs)


def _require_character_set(encoding: str) -> str:
    """The encoding's name, if it is a character set. Python's codecs also unpack and unescape, which is refused."""
    try:
        "a".encode(encoding)
        if codecs.lookup(encoding).name not in _NOT_CHARACTER_SETS:
            return encoding
    except (LookupError, ValueError):
        pass
    raise bad_option(f"There is no encoding {shown(encoding)}. Try encoding=utf-8 or windows-1252.")
