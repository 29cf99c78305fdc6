"""What a request's Content-Type says about its body, beside the format: its encoding, and whether curl sent it."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

from basketd import limits
from basketd.errors import BadInput
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.files import InputFile
from basketd.settings.reading import parse_encoding

FORM = "application/x-www-form-urlencoded"  # what curl calls every body, unless it is told otherwise
USE_DATA_BINARY = "`curl -d @FILE` strips a file's line ends: send it with `curl --data-binary @FILE`."


def charset_of(context: ReadContext, content_type: str | None) -> str | None:
    if not content_type or "charset" not in content_type.lower():
        return None
    from email.message import Message

    header = Message()
    header["content-type"] = content_type
    label = header.get_content_charset()
    if label in (None, "", "binary", "unknown-8bit"):  # the last two are how `file --mime` says that it cannot tell
        return None
    try:
        charset = codecs.lookup(parse_encoding(str(label))).name
    except ValueError:
        raise context.error(f"its charset {quoted(label)} is not known", "Correct its Content-Type.") from None
    return "cp1252" if charset == "iso8859-1" else charset  # as on the web: senders that say Latin-1 also write €


@contextmanager
def guarding_line_ends(source: InputFile, content_type: str | None) -> Iterator[bool]:
    """Tells whether the body may have lost its line ends. If so, any refusal says how to send it whole."""
    is_suspect = (content_type or "").lower().startswith(FORM) and _is_one_unended_line(source)
    try:
        yield is_suspect
    except BadInput as error:
        if is_suspect:
            error.args = (f"{error} {USE_DATA_BINARY}",)
        raise


def _is_one_unended_line(source: InputFile) -> bool:
    with source.open_as_sent() as file:
        while chunk := file.read(limits.MIB // 16):
            if b"\n" in chunk or b"\r" in chunk:
                return False
        return file.tell() > 0
