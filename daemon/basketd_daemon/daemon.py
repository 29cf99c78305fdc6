"""The running daemon: its configuration, its engine and its watched directory."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict, TypeVar

from basketd.errors import BadSetting, BasketdError, os_errors_as
from basketd.settings.service import Address
from basketd_daemon.configuration import Configuration
from basketd_daemon.directory.watcher import Watcher
from basketd_daemon.engine import Engine
from basketd_daemon.notify import notify
from basketd_daemon.spool import Spools

Result = TypeVar("Result")

QUERY_THREADS = 8

log = logging.getLogger(__name__)


class Reloaded(TypedDict):
    """A line for each setting that has changed, and notes on what follows from that."""

    changes: list[str]
    notes: list[str]


class Daemon:
    """What requests are served from. A `Server` starts and stops it.

    `reload` alone replaces `configuration` and `watcher` after the start, and the server sets `address` and
    `unavailable`. Everybody else only reads them.
    """

    def __init__(self, configuration: Configuration, yes: bool) -> None:
        self.configuration = configuration
        options = configuration.engine_options()
        self.engine = Engine(configuration.state, configuration.mining, configuration.reading, options, yes=yes)
        self.spools = Spools(configuration.state)
        self.watcher: Watcher | None = None
        self.address: Address | None = None
        self.started_at = time.time()
        self.unavailable: str | None = "basketd is starting."  # why requests get 503
        self.refused_reload: str | None = None
        self._workers = ThreadPoolExecutor(QUERY_THREADS, "query")
        self.ready = asyncio.Event()
        self.stop_asked = asyncio.Event()
        self.stopped = asyncio.Event()
        self._reloading = asyncio.Lock()

    async def in_worker(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Queries have threads of their own, so that slow ones cannot hold up a delivery or a command."""
        return await asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    async def reload(self, yes: bool = False) -> Reloaded:
        await self.ready.wait()
        async with self._reloading:
            notify(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
            try:
                return await asyncio.to_thread(self._reload, yes)
            except BasketdError as error:
                self.refused_reload = f"{error} The old configuration stays in force."
                log.error("%s", self.refused_reload)
                raise type(error)(self.refused_reload) from None
            finally:
                notify(READY=1)

    def _reload(self, yes: bool) -> Reloaded:
        old = self.configuration
        new = old.reloaded()
        make_watched_directory(new)
        notes = self.engine.retune(new.mining, new.reading, new.engine_options(), yes=yes)
        self.configuration = new
        self.refused_reload = None
        self.watch()
        changes = new.changes_from(old)
        log.info("Reloaded. %s", "; ".join(changes) or "No setting has changed.")
        return {"changes": changes, "notes": notes}

    def watch(self) -> None:
        """Begin to watch the directory, or begin again under a new configuration."""
        if self.watcher:
            self.watcher.stop()
            self.watcher.join()
        service = self.configuration.service
        state = self.configuration.state
        self.watcher = Watcher(service.watch, state, service, self.engine, self.spools) if service.watch else None
        if self.watcher:
            self.watcher.start()


def make_watched_directory(configuration: Configuration) -> None:
    service = configuration.service
    if service.watch and not service.leave_files:
        with os_errors_as(BadSetting, f"--watch {service.watch} cannot be made a directory"):
            service.watch.mkdir(parents=True, exist_ok=True)
