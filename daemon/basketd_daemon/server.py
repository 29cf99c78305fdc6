"""One run of the daemon: it listens, starts, reports to systemd, and shuts down when asked."""

from __future__ import annotations

import asyncio
import gc
import logging
import socket
from contextlib import suppress

from basketd.api.addresses import SOCKET_NAME
from basketd.numeric import heap
from basketd.settings.service import Address
from basketd_daemon.daemon import Daemon, make_watched_directory
from basketd_daemon.http.app import App
from basketd_daemon.http.listeners import Listener, tcp_socket, unix_socket
from basketd_daemon.notify import notify, reporting_interval
from basketd_daemon.status import problems_of, status_line

GRACE_SECONDS = 0.2  # at the end, for answers that are on their way
START_EXTENSION_USEC = 60_000_000

log = logging.getLogger(__name__)


class Server:
    """Owns the sockets, and takes a `Daemon` from its start to its end. It runs on the event loop."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._listeners: list[Listener] = []

    async def run(self) -> None:
        """Serve until asked to stop."""
        self._daemon.engine.lock()
        try:
            make_watched_directory(self._daemon.configuration)
            await self._listen()
            reporter = asyncio.create_task(self._keep_reporting())
            await self._start()
            await self._daemon.stop_asked.wait()
            reporter.cancel()
        finally:
            await self._shut_down()

    async def _listen(self) -> None:
        configuration = self._daemon.configuration
        await self._serve(unix_socket(configuration.state), over_tcp=False)
        if wanted := configuration.service.listen:
            listening = tcp_socket(wanted)
            self._daemon.address = Address(*listening.getsockname()[:2])
            await self._serve(listening, over_tcp=True)
            if configuration.tls is None and not self._daemon.address.host.startswith(("127.", "::1")):
                log.warning("The token and the sales cross the network in the clear. Set --tls-cert.")

    async def _serve(self, listening: socket.socket, over_tcp: bool) -> None:
        listener = Listener(App(self._daemon, over_tcp))
        await listener.serve(listening, lambda: self._daemon.configuration.tls if over_tcp else None)
        self._listeners.append(listener)

    async def _start(self) -> None:
        """Returns early if asked to stop: a kernel that is being compiled cannot be interrupted."""
        starting = asyncio.create_task(asyncio.to_thread(self._daemon.engine.start, self._on_progress))
        stop_asked = asyncio.create_task(self._daemon.stop_asked.wait())
        await asyncio.wait([starting, stop_asked], return_when=asyncio.FIRST_COMPLETED)
        if self._daemon.stop_asked.is_set():
            starting.cancel()
            return
        starting.result()
        self._daemon.watch()
        self._daemon.engine.alerts.find_problems = lambda: problems_of(self._daemon)
        gc.freeze()  # all that start-up made stays, and a full collection of it would stall a delivery for 100 ms
        heap.warm_up()
        self._daemon.unavailable = None
        self._daemon.ready.set()
        daemon = self._daemon
        over_tcp = f" and {daemon.address}" if daemon.address else ""
        watching = f" Watching {daemon.watcher.path}." if daemon.watcher else ""
        socket_path = daemon.configuration.state / SOCKET_NAME
        log.info("Ready at batch %d. Listening on %s%s.%s", daemon.engine.view.seq, socket_path, over_tcp, watching)
        notify(READY=1, STATUS=status_line(self._daemon))

    def _on_progress(self, step: str) -> None:
        step = step.rstrip(".")
        if not self._daemon.stop_asked.is_set():
            self._daemon.unavailable = f"basketd is starting. {step}."
            log.info("%s.", step)

    async def _keep_reporting(self) -> None:
        """The watchdog is fed from the event loop and only for a live engine, so that either one's hang trips it."""
        hung = None
        while True:
            was_hung = hung
            if self._daemon.unavailable:
                notify(STATUS=self._daemon.unavailable, EXTEND_TIMEOUT_USEC=START_EXTENSION_USEC)
            elif hung := self._daemon.engine.hung():
                notify(STATUS=status_line(self._daemon))
                if not was_hung:
                    log.critical("The engine is stuck: %s.", hung)
            else:
                notify(WATCHDOG=1, STATUS=status_line(self._daemon))
            for listener in self._listeners:
                listener.drop_stalled()
            await asyncio.sleep(reporting_interval())

    async def _shut_down(self) -> None:
        self._daemon.unavailable = "basketd is stopping."
        notify(STOPPING=1, STATUS=self._daemon.unavailable)
        if self._daemon.watcher:
            self._daemon.watcher.stop()
        if self._listeners:  # while the lock is still held, or it might be a successor's socket
            with suppress(OSError):
                (self._daemon.configuration.state / SOCKET_NAME).unlink()
        try:
            await asyncio.to_thread(self._daemon.engine.stop)
            if self._daemon.watcher:
                await asyncio.to_thread(self._daemon.watcher.join, GRACE_SECONDS)
        finally:
            self._daemon.stopped.set()
            await asyncio.gather(*(listener.close(GRACE_SECONDS) for listener in self._listeners))
        if self._daemon.ready.is_set():
            log.info("Stopped at batch %d.", self._daemon.engine.health().accepted_seq)
