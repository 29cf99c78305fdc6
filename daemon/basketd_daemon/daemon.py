"""The running daemon: it starts the engine, the listeners and the directory, and reloads and stops them."""

from __future__ import annotations

import asyncio
import gc
import logging
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from basketd.api.addresses import SOCKET_NAME
from basketd.errors import BadSetting, BasketdError
from basketd.numeric import heap
from basketd.settings.service import Address
from basketd_daemon.configuration import Configuration
from basketd_daemon.directory.watcher import Watcher
from basketd_daemon.engine import Engine
from basketd_daemon.http.app import App
from basketd_daemon.http.listeners import Listener, tcp_socket, unix_socket
from basketd_daemon.notify import notify, reporting_interval
from basketd_daemon.spool import Spools
from basketd_daemon.status import status_line

Result = TypeVar("Result")

QUERY_THREADS = 8
GRACE_SECONDS = 0.2  # at the end, for answers that are on their way
START_EXTENSION_USEC = 60_000_000

log = logging.getLogger(__name__)


class Daemon:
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
        self._listeners: list[Listener] = []
        self._workers = ThreadPoolExecutor(QUERY_THREADS, "query")
        self._ready, self._stop_asked, self._stopped = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._reloading = asyncio.Lock()

    async def run(self) -> None:
        """Serve until asked to stop."""
        self.engine.lock()
        try:
            _make_watched_directory(self.configuration)
            await self._listen()
            reporter = asyncio.create_task(self._keep_reporting())
            await self._start()
            await self._stop_asked.wait()
            reporter.cancel()
        finally:
            await self._shut_down()

    def ask_to_stop(self) -> None:
        self._stop_asked.set()

    async def stop(self) -> None:
        self.ask_to_stop()
        await self._stopped.wait()

    async def in_worker(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Queries have threads of their own, so that slow ones cannot hold up a delivery or a command."""
        return await asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    async def reload(self, yes: bool = False) -> dict[str, Any]:
        await self._ready.wait()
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

    def _reload(self, yes: bool) -> dict[str, Any]:
        old, new = self.configuration, self.configuration.reloaded()
        _make_watched_directory(new)
        notes = self.engine.retune(new.mining, new.reading, new.engine_options(), yes=yes)
        self.configuration, self.refused_reload = new, None
        self._watch()
        changes = new.changes_from(old)
        log.info("Reloaded. %s", "; ".join(changes) or "No setting has changed.")
        return {"changes": changes, "notes": notes}

    async def _listen(self) -> None:
        configuration = self.configuration
        await self._serve(unix_socket(configuration.state), over_tcp=False)
        if wanted := configuration.service.listen:
            listening = tcp_socket(wanted)
            self.address = Address(*listening.getsockname()[:2])
            await self._serve(listening, over_tcp=True)
            if configuration.tls is None and not self.address.host.startswith(("127.", "::1")):
                log.warning("The token and the sales cross the network in the clear. Set --tls-cert.")

    async def _serve(self, listening: socket.socket, over_tcp: bool) -> None:
        listener = Listener(App(self, over_tcp))
        await listener.serve(listening, lambda: self.configuration.tls if over_tcp else None)
        self._listeners.append(listener)

    async def _start(self) -> None:
        """Returns early if asked to stop: a kernel that is being compiled cannot be interrupted."""
        starting = asyncio.create_task(asyncio.to_thread(self.engine.start, self._on_progress))
        stop_asked = asyncio.create_task(self._stop_asked.wait())
        await asyncio.wait([starting, stop_asked], return_when=asyncio.FIRST_COMPLETED)
        if self._stop_asked.is_set():
            starting.cancel()
            return
        starting.result()
        self._watch()
        gc.freeze()  # all that start-up made stays, and a full collection of it would stall a delivery for 100 ms
        heap.warm_up()
        self.unavailable = None
        self._ready.set()
        places = [str(self.configuration.state / SOCKET_NAME), *([str(self.address)] if self.address else [])]
        watching = f" Watching {self.watcher.path}." if self.watcher else ""
        log.info("Ready at batch %d. Listening on %s.%s", self.engine.view.seq, " and ".join(places), watching)
        notify(READY=1, STATUS=status_line(self))

    def _on_progress(self, step: str) -> None:
        step = step.rstrip(".")
        if not self._stop_asked.is_set():
            self.unavailable = f"basketd is starting. {step}."
            log.info("%s.", step)

    def _watch(self) -> None:
        if self.watcher:
            self.watcher.stop()
            self.watcher.join()
        service, state = self.configuration.service, self.configuration.state
        self.watcher = Watcher(service.watch, state, service, self.engine, self.spools) if service.watch else None
        if self.watcher:
            self.watcher.start()

    async def _keep_reporting(self) -> None:
        """The watchdog is fed from the event loop and only for a live engine, so that either one's hang trips it."""
        hung = None
        while True:
            was_hung = hung
            if self.unavailable:
                notify(STATUS=self.unavailable, EXTEND_TIMEOUT_USEC=START_EXTENSION_USEC)
            elif hung := self.engine.hung():
                notify(STATUS=status_line(self))
                if not was_hung:
                    log.critical("The engine is stuck: %s.", hung)
            else:
                notify(WATCHDOG=1, STATUS=status_line(self))
            for listener in self._listeners:
                listener.drop_stalled()
            await asyncio.sleep(reporting_interval())

    async def _shut_down(self) -> None:
        self.unavailable = "basketd is stopping."
        notify(STOPPING=1, STATUS=self.unavailable)
        if self.watcher:
            self.watcher.stop()
        if self._listeners:  # while the lock is still held, or it might be a successor's socket
            with suppress(OSError):
                (self.configuration.state / SOCKET_NAME).unlink()
        try:
            await asyncio.to_thread(self.engine.stop)
            if self.watcher:
                await asyncio.to_thread(self.watcher.join, GRACE_SECONDS)
        finally:
            self._stopped.set()
            await asyncio.gather(*(listener.close(GRACE_SECONDS) for listener in self._listeners))
        if self._ready.is_set():
            log.info("Stopped at batch %d.", self.engine.health().accepted_seq)


def _make_watched_directory(configuration: Configuration) -> None:
    service = configuration.service
    try:
        if service.watch and not service.leave_files:
            service.watch.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadSetting(f"--watch {service.watch} cannot be made a directory: {error.strerror}.") from None
