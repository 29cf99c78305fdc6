"""Where `mine` does its work, if not in its own process."""

import re
from dataclasses import dataclass

from basketd.limits import MIB
from basketd.settings.amounts import Size
from basketd.settings.fields import Group, setting

MOST_LOCAL_WORKERS = 256
LEAST_WORKER_MEMORY = Size(1024 * MIB)


def _workers_or_address(text: str) -> int | str:
    if re.fullmatch(r"(tcp://|tls://)?[^\s/]+:\d{1,5}", text):
        return text
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= MOST_LOCAL_WORKERS):
        raise ValueError(f"give from 1 to {MOST_LOCAL_WORKERS} workers, or a scheduler's address like tcp://HOST:8786")
    return int(text)


def _worker_memory(text: str) -> Size:
    if (size := Size.parse(text)) < LEAST_WORKER_MEMORY:
        raise ValueError(f"a worker needs at least {LEAST_WORKER_MEMORY}")
    return size


@dataclass(frozen=True)
class Cluster(Group):
    cluster: int | str | None = setting(
        None, _workers_or_address, "N|ADDRESS", "Mine an archive on N local Dask workers, or on a scheduler's cluster."
    )
    worker_memory: Size = setting(
        Size(2048 * MIB), _worker_memory, "SIZE", "What each of those N workers may hold. Default: 2GiB."
    )

    @property
    def is_local(self) -> bool:
        return isinstance(self.cluster, int)
