"""From a file's bytes to blocks of whole lines, in UTF-8 and with line feeds. chardet names the encoding."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from basketd import limits
from basketd.errors import TooLarge
from basketd.reading.context import ReadContext
from basketd.reading.formats.files import InputFile

BLOCK_BYTES = 2 * limits.MIB
DOS_END_OF_FILE = b"\x1a"
# What tills and spreadsheets write. Leaving out the rare encodings makes detection on a few letters far more reliable.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "cp949", "gb18030", "big5", "cp874"),
    *(f"cp{page}" for page in range(1250, 1258)),
)


COMMONEST_ENCODING = "cp1252"
ODDS_AT_ONE_LETTER = 3
SIGN_IN_A_WORD = re.compile("[¡-¿][a-z]")  # as when Jabłka is read as Jab³ka


class TextBlock(NamedTuple):
    """Whole lines of a text. Only the last block of a file may lack its final line feed."""

    data: bytes
    first_line: int  # from 1
    lines: int


def text_blocks(
    source: InputFile, size: int | None = None, longest_line: int = limits.LINE_BYTES
) -> Iterator[TextBlock]:
    """The file's text, in blocks of about `size` bytes."""
    line = 1
    unfinished = bytearray()
    chunks = filter(None, _utf8_chunks(source, size or BLOCK_BYTES))
    for chunk, following in pairwise(chain(chunks, [b""])):
        if following and b"\n" not in chunk and len(unfinished) <= longest_line:
            unfinished += chunk
            continue
        data = b"".join([unfinished, chunk]) if unfinished else chunk
        _check_line_lengths(source.context, data, line, longest_line)
        end = data.rfind(b"\n") + 1 if following else len(data)
        unfinished = bytearray(data[end:])
        if data := _without_stray_marks(source.context, data[:end]):
            count = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
            yield TextBlock(data, line, count)
            line += count


def lines_at(source: InputFile, wanted: list[int]) -> list[str]:
    """The text of these lines, whose numbers ascend."""
    texts: list[str] = []
    for block in text_blocks(source):
        here = wanted[len(texts) : int(np.searchsorted(wanted, block.first_line + block.lines))]
        lines = block.data.split(b"\n") if here else []
        texts += [lines[number - block.first_line].decode() for number in here]
    return texts


def _utf8_chunks(source: InputFile, size: int) -> Iterator[bytes]:
    """ASCII is the same in every encoding that is detected, so the choice waits for a chunk that has other bytes."""
    encoding = source.context.reading.encoding or source.charset
    decoder = codecs.getincrementaldecoder(encoding or "ascii")()
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    has_returns = False
    for number, (chunk, following) in enumerate(pairwise(chain(source.chunks(size), [b""]))):
        if not encoding and (not chunk.isascii() or b"\0" in chunk[:2]):
            encoding = _detected_encoding(source.context, chunk + (following or b"\n"))
            decoder = codecs.getincrementaldecoder(encoding)()
        has_returns = has_returns or b"\r" in chunk
        if not encoding and not has_returns:
            yield chunk
            continue
        try:
            yield line_ends.decode(decoder.decode(chunk, final=not following), final=not following).encode()
        except UnicodeError as error:
            decoded = [error.object[: error.start]] if isinstance(error, UnicodeDecodeError) else []
            line = 1 + sum(each.count(b"\n") for each in chain(islice(source.chunks(size), number), decoded))
            raise source.context.error(f"it is not {encoding} text", "Set --encoding.", line) from None


def _detected_encoding(context: ReadContext, data: bytes) -> str:
    """A few letters fit several code pages, so the stream's own has odds in its favour, or at first the commonest.

    Those odds fall as the letters get more. Only a text with more letters than that guess rested on can overturn it.
    """
    import chardet

    telling = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii() or b"\0" in line)
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False)
    encoding = guesses[0]["encoding"] or "utf-8"
    if encoding.startswith("utf"):
        return encoding
    scores = {guess["encoding"]: guess["confidence"] for guess in reversed(guesses)}
    letters = sum(byte in telling for byte in range(0x80, 0x100))
    usual = context.remembered.get("encoding", COMMONEST_ENCODING)
    usual_letters = int(context.remembered.get("encoding letters", 0))
    odds = 1 if SIGN_IN_A_WORD.search(telling.decode(usual, "replace")) else 1 + ODDS_AT_ONE_LETTER / max(letters, 1)
    if letters <= usual_letters or odds * scores.get(usual, 0) >= scores[encoding]:
        encoding = usual
    context.layout |= {"encoding": encoding, "encoding letters": str(max(letters, usual_letters))}
    example = re.findall(r"\w*[^\0-\x7f]\w*", telling[:1000].decode(encoding, "replace"))[:1]
    context.note(f"It is not UTF-8 and was read as {encoding} {example}. If wrong, set --encoding.")
    return encoding


def _check_line_lengths(context: ReadContext, data: bytes, first_line: int, longest: int) -> None:
    start = 0
    while start + longest < len(data):
        end = data.rfind(b"\n", start, start + longest + 1)
        if end < 0:
            cause = f"it is longer than {longest // limits.MIB} MiB"
            line = first_line + data.count(b"\n", 0, start)
            raise context.error(cause, "Check that the file has line ends.", line, TooLarge)
        start = end + 1


def _without_stray_marks(context: ReadContext, data: bytes) -> bytes:
    """Files that were joined have a BOM in their middle."""
    if b"\0" in data:
        context.note("NUL bytes were ignored.")
        data = data.replace(b"\0", b"")
    data = data.removesuffix(DOS_END_OF_FILE)
    return data.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[:1] in data else data
