"""File names: those to ignore, and those to give so that nothing is overwritten."""

import os
import re
from datetime import UTC, datetime

REASON_SUFFIX = ".reason.txt"
KEEP_OUT = ".basketd-ignore"  # a file of this name keeps its folder from being read
PRICE_LIST = "~price-list-"  # begins the name of a copy of --prices in done/. No file of sales can have that name
LONGEST_NAME = 255  # bytes

_UNFINISHED = re.compile(
    r"""
      [.~].*                                    # rsync, FTP servers, editors' swap files, Office's locks
    | .*~ | \#.*\#                              # editors' backups
    | .*\.(tmp|temp|part|partial|filepart|crdownload|download|opdownload|uploading|writing|swp|lock|lck)
    | .*\.\w+-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}  # Cyberduck adds a UUID after the extension
    | (?-i:(?=\d*[A-F])[0-9A-F]{8})             # Excel, while it saves
    | thumbs\.db | desktop\.ini | .*:zone\.identifier
    | .*\.reason\.txt                           # ours, moved back along with a rejected file
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NO_SALES = re.compile(
    r"""
      [.~].* | .*\.(tmp|temp|part|partial|download)  # hidden, or still being copied
    | lost\+found | \$recycle\.bin | \#recycle | \#snapshot | @eadir | __macosx | system\ volume\ information
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_STAMP = re.compile(r"~\d{8}T\d{6}-\d{6}Z(?=\.|\Z)")


def is_ignored(name: str) -> bool:
    return _UNFINISHED.fullmatch(name) is not None


def is_ignored_folder(name: str) -> bool:
    return _NO_SALES.fullmatch(name) is not None


def stamped(name: str, room: int = LONGEST_NAME) -> str:
    """`sales.csv` as `sales~20240412T213000-123456Z.csv`, in at most `room` bytes."""
    stem, dot, extensions = os.fsencode(name).partition(b".")
    stamp = datetime.now(UTC).strftime("~%Y%m%dT%H%M%S-%fZ").encode()
    ending = (dot + extensions)[len(stamp) - room :]
    return os.fsdecode(stem[: room - len(stamp) - len(ending)] + stamp + ending)


def original_name(path: str) -> str:
    """The name under which a file in done/ was counted, from its path there."""
    folder, slash, name = path.rpartition("/")
    return as_text(folder + slash + _STAMP.sub("", name, count=1))


def as_text(name: str) -> str:
    """A name that can be stored and sent: bytes that are not UTF-8 are spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
