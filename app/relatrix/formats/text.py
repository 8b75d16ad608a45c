"""Text files: finding the encoding, and reading by lines in bounded memory."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import charset_normalizer

from relatrix.formats.collector import Collector
from relatrix.formats.problems import ambiguous, bad_option, shown, unreadable

Scratch = Callable[[], BinaryIO]  # gives an empty temporary file, which lasts as long as the import

LINE_BYTES = 4 * 2**20
BLOCK_BYTES = 2**16

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_CHARACTER_SETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")
_WESTERN = "windows-1252"
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
# Western text has an accent here and there. Other scripts turn into runs of them.
_LONGEST_WESTERN_RUN = 3


def blocks(file: BinaryIO) -> Iterator[bytes]:
    """The file from its start. Several of these may be under way at once."""
    offset = file.seek(0)
    while block := file.read(BLOCK_BYTES):
        yield block
        offset = file.seek(offset + len(block))


def first_block(file: BinaryIO) -> bytes:
    return next(blocks(file), b"")


def contains(file: BinaryIO, byte: bytes) -> bool:
    return any(byte in block for block in blocks(file))


def line_blocks(file: BinaryIO) -> Iterator[list[str]]:
    """The lines of a UTF-8 file, many at a time, each with its CR, LF or CRLF."""
    rest, count = "", 0
    for text in codecs.iterdecode(blocks(file), "utf-8"):
        if "\n" in text or "\r" in text:
            lines = io.StringIO(rest + text, newline="").readlines()
            rest = lines.pop()
            count += len(lines)
            yield lines
        else:
            rest += text
        if len(rest) > LINE_BYTES:
            raise unreadable(f"the line is longer than {LINE_BYTES:,} characters. Check `format`.", count + 1)
    yield io.StringIO(rest, newline="").readlines()


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, str]]:
    return enumerate((line for lines in line_blocks(file) for line in lines), 1)


class LineFeeder(io.RawIOBase):
    """Gives a parser at most one line a read, so that `line` says where the parser is."""

    def __init__(self, file: BinaryIO) -> None:
        self.line = 1
        self._pieces = (piece for block in blocks(file) for piece in block.splitlines(keepends=True))
        self._rest = b""
        self._last = b""

    def read(self, size: int = -1) -> bytes:
        data = self._rest or next(self._pieces, b"")
        size = len(data) if size < 0 else size
        piece, self._rest = data[:size], data[size:]
        if piece:
            self.line += self._last == b"\n" or (self._last == b"\r" and piece != b"\n")
            self._last = piece[-1:]
        return piece

    def readinto(self, buffer: bytearray) -> int:  # type: ignore[override]
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


def as_utf8(file: BinaryIO, collector: Collector, scratch: Scratch) -> tuple[BinaryIO, str]:
    """The file in valid UTF-8 with no byte-order mark, and the encoding that it came in."""
    head = first_block(file)
    marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    encoding = collector.options.encoding
    if encoding:
        _check_encoding(encoding)
    encoding = marked or encoding or _wide_encoding(head)
    if not encoding:
        if _is_utf8(file):
            return file, "utf-8"
        encoding = _declared_encoding(head) or _legacy_encoding(file, collector)
    return _recoded(file, encoding, scratch()), encoding


def _check_encoding(name: str) -> None:
    try:
        known = codecs.lookup(name).name not in _NOT_CHARACTER_SETS
        "a".encode(name)  # refuses codecs such as zlib
    except (LookupError, ValueError):
        known = False
    if not known:
        raise bad_option(f"There is no encoding {shown(name)}. Try encoding=utf-8, utf-16 or windows-1252.")


def _declared_encoding(head: bytes) -> str | None:
    if not (declared := _XML_ENCODING.match(head)):
        return None
    _check_encoding(name := declared[1].decode().lower())
    return name


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 with no mark: separators and line ends put their zero bytes all on one side."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 16 <= len(head) or min(even, odd) * 4 > max(even, odd):
        return None
    encoding = "utf-16-be" if even > odd else "utf-16-le"
    plain = sum(map(str.isascii, head.decode(encoding, "ignore")))
    return encoding if plain > 2 else None


def _is_utf8(file: BinaryIO) -> bool:
    try:
        for _ in codecs.iterdecode(blocks(file), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _legacy_encoding(file: BinaryIO, collector: Collector) -> str:
    """Windows-1252 where that is plausible. Guesses among the other encodings are too often wrong to act on."""
    sample = b""
    for block in blocks(file):
        sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        if len(sample) > BLOCK_BYTES:
            break
    if sample.count(0) > 1:
        raise unreadable("the file is not text. Save it as CSV, xlsx or another format that /docs lists.")
    runs = _HIGH_RUN.findall(sample)
    high = sum(map(len, runs))
    valid = sum(len(run) for run in runs if run.decode(errors="ignore").encode() == run)
    if valid * 4 > high:
        return "utf-8"  # damaged or mixed, and decoding it will name the line
    in_long_runs = sum(len(run) for run in runs if len(run) > _LONGEST_WESTERN_RUN)
    western = sample.decode(_WESTERN, "replace")
    if in_long_runs * 4 > high or "\ufffd" in western:
        guess = charset_normalizer.from_bytes(sample).best()
        raise ambiguous(
            "the file is in neither UTF-8 nor Windows-1252. Save it as UTF-8, or name its encoding, "
            f"perhaps encoding={guess.encoding if guess else 'windows-1251'}."
        )
    example = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", western)
    collector.warn(
        "encoding_guessed",
        f"The file is not UTF-8 and was read as Windows-1252, which gives {shown(example[0] if example else '')}. "
        "If that is wrong, pass `encoding`.",
    )
    return _WESTERN


def _recoded(file: BinaryIO, encoding: str, target: BinaryIO) -> BinaryIO:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for index, block in enumerate(blocks(file)):
            text = decoder.decode(block)
            target.write((text if index else text.lstrip("\ufeff")).encode())
        target.write(decoder.decode(b"", final=True).encode())
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            target.write(error.object[: error.start].decode(encoding, "ignore").encode(errors="ignore"))
        line = 1 + max(sum(block.count(end) for block in blocks(target)) for end in (b"\n", b"\r"))
        cause = f"the text is not valid {encoding}. Save the whole file as UTF-8, or pass the right `encoding`."
        raise unreadable(cause, line) from None
    return target
