"""Old history lies in nameless scratch files, so that the memory which basketd needs does not grow with the years.

The files are mapped, so the kernel's page cache serves them while there is memory to spare. They are never synced:
the store has its own copy.
"""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from basketd.dataset.history.segment import Segment
from basketd.dataset.history.tidlists import TidLists

ALIGNMENT = 64


def spill(segments: Sequence[Segment], folder: Path) -> list[Segment]:
    """The same segments, in one file that goes when the last of them does. Raises OSError if it cannot be written."""
    arrays = [array for segment in segments for array in (*segment.lists, segment.table)]
    starts = []
    with tempfile.TemporaryFile(dir=folder) as file:
        for array in arrays:
            starts.append(file.tell())
            file.write(array.ravel().view(np.uint8).data)
            file.write(bytes(ALIGNMENT - array.nbytes % ALIGNMENT))
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0)  # writable only because Numba would compile again for read-only arrays
    mapped = (np.ndarray(array.shape, array.dtype, mapping, start) for array, start in zip(arrays, starts, strict=True))
    return [
        replace(each, lists=TidLists._make(next(mapped) for _ in each.lists), table=next(mapped), mapping=mapping)
        for each in segments
    ]


def release_pages(segments: Iterable[Segment]) -> None:
    """Let go of the pages that were read."""
    for mapping in {segment.mapping for segment in segments}:
        if mapping is not None:
            mapping.madvise(mmap.MADV_DONTNEED)


def in_turn(segments: Iterable[Segment]) -> Iterator[Segment]:
    """For a pass that reads much of each segment."""
    for segment in segments:
        yield segment
        release_pages([segment])
