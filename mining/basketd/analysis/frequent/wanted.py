"""Which frequent sets a question asks for."""

from dataclasses import dataclass
from enum import Enum

from basketd.numeric.arrays import Int32s

ANY_SIZE = 1 << 30


class Kind(Enum):
    ALL = "all"
    CLOSED = "closed"
    MAXIMAL = "maximal"


@dataclass
class Wanted:
    """Whoever reads a search's results may raise `min_support` and lower `max_size` on the way, to cut it short."""

    kind: Kind
    threshold: int  # what makes a set frequent
    min_support: int  # at least the threshold
    required: Int32s
    banned: Int32s
    min_size: int = 1
    max_size: int = ANY_SIZE
