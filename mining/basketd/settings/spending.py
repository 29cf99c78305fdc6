"""What a search may spend in `mine` and in Python. The names are the daemon's, but somebody is there to interrupt."""

from dataclasses import dataclass
from typing import ClassVar

from basketd.limits import MIB
from basketd.settings.amounts import Duration, Size
from basketd.settings.fields import Group, setting, whole_number


@dataclass(frozen=True)
class Spending(Group):
    heading: ClassVar[str] = "Budgets"

    threads: int | None = setting(None, whole_number(1), "N", "Use at most N threads. Default: one for each core.")
    search_memory: Size = setting(Size(2048 * MIB), Size.parse, "SIZE", "What one search may hold. Default: 2GiB.")
    search_time: Duration | None = setting(None, Duration.parse, "TIME", "What one search may take. Default: no limit.")
