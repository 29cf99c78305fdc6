"""Stopwatches for calls, commands and daemons, and the check that two ways gave one answer."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from basketd import Client, Miner
from basketd.settings.fields import flag_of
from tests.daemons import BASKETD, Daemon

Settings = Mapping[str, object]
NDI_ONLY: Settings = {"min_utility": "off"}
CHUI_ONLY: Settings = {"min_support": "off"}
PATIENCE = 600  # seconds


def ms(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return (time.perf_counter() - start) * 1000


def median_ms(repeats: int, call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    return median(ms(call, *arguments, **options) for _ in range(repeats))


def agree(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise AssertionError(f"{what}: the results differ ({ours!r:.200} against {theirs!r:.200})")


def flags(settings: Settings) -> list[str]:
    each_flag = ([flag_of(name)] if value is True else [flag_of(name), str(value)] for name, value in settings.items())
    return [word for words in each_flag for word in words]


def command(*words: object) -> bytes:
    """What `basketd` prints."""
    done = subprocess.run([*BASKETD, *map(str, words)], capture_output=True, timeout=PATIENCE)
    if done.returncode:
        sys.stderr.buffer.write(done.stderr)
    done.check_returncode()
    return done.stdout


def step(miner: Miner, body: bytes, name: str = "batch.txt") -> None:
    """Read a batch and bring the results up to date."""
    miner.add(body, name)
    miner.update()


def step_times(settings: Settings, start: Iterable[bytes], timed: Iterable[bytes]) -> tuple[list[float], Miner]:
    """Milliseconds for each timed batch, after the others are in."""
    miner = Miner(**settings)
    for body in start:
        miner.add(body, "batch.txt")
    miner.update()
    return [ms(step, miner, body) for body in timed], miner


def results(miner: Miner) -> Any:
    """All that the one miner which is on has found, in order."""
    if miner.mining.min_utility == "off":
        return miner.itemsets(all=True).select(["items", "support"])
    return miner.top(all=True).select(["items", "support", "utility"])


def push(client: Client, body: bytes, name: str = "batch.txt") -> None:
    """Deliver a batch, and return once queries reflect it."""
    agree("a push's staleness", client.push(body, name).get("stale", False), False)


def wait_for(daemon: Daemon, seq: int) -> dict[str, Any]:
    """The status, within a millisecond of its reaching batch `seq`."""
    deadline = time.monotonic() + PATIENCE
    while (status := daemon.client.status())["seq"] < seq:
        if time.monotonic() > deadline:
            raise TimeoutError(f"batch {seq} is not reflected after {PATIENCE} s: {status}")
        time.sleep(0.001)
    agree("the status's staleness", status["stale"], False)
    return dict(status)


def resident_mib(daemon: Daemon, *, peak: bool = False) -> float:
    return _counter(daemon, "status", "VmHWM" if peak else "VmRSS") / 1024


def written_bytes(daemon: Daemon) -> int:
    return _counter(daemon, "io", "wchar")


def _counter(daemon: Daemon, file: str, name: str) -> int:
    assert daemon.process
    return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/{file}").read_text())[0])


def stored_bytes(daemon: Daemon) -> int:
    """The database with its write-ahead log."""
    return sum(path.stat().st_size for path in daemon.state.glob("basketd.db*"))
