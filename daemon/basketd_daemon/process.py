"""The daemon as a process: its signals, its limits and its exit status."""

from __future__ import annotations

import asyncio
import atexit
import faulthandler
import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from basketd.api.addresses import announcing, daemon_state
from basketd.errors import BadSetting, BasketdError
from basketd.numeric.heap import reuse_freed_memory
from basketd.settings.file import settings_in
from basketd.settings.service import Service
from basketd_daemon.logs import log_to_stderr
from basketd_daemon.memory import do_without_huge_scratch, do_without_pandas, share_the_heap_with_arrow
from basketd_daemon.notify import notify

if TYPE_CHECKING:
    from basketd_daemon.daemon import Daemon
    from basketd_daemon.server import Server

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
OPEN_FILES = 8192
# A thread that wants the interpreter waits this long for one that has it. Python's own 5 ms is a whole small batch.
SWITCH_SECONDS = 0.0005

log = logging.getLogger(__name__)


def run_daemon(file: Path | None, flags: Mapping[str, Any], yes: bool, *, logs_json: bool = False) -> NoReturn:
    """Exits with 1 or 2 where starting again would not help, and with a status from sysexits.h where it might."""
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # they wait for their handlers, through a second of imports
    log_to_stderr(as_json=logs_json)
    faulthandler.enable()  # the watchdog's SIGABRT then logs where each thread stood
    os.umask(0o007)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    sys.setswitchinterval(SWITCH_SECONDS)
    reuse_freed_memory()
    do_without_pandas()
    do_without_huge_scratch()
    share_the_heap_with_arrow()
    status = _run(file, flags, yes)
    atexit._run_exitfuncs()
    os._exit(status)  # the state is closed; a thread that is still compiling or answering a query is not waited for


def _announce(file: Path | None, flags: Mapping[str, Any]) -> ExitStack:
    """Have clients wait until the result is closed. Bad settings are reported later, when they are loaded."""
    announcement = ExitStack()
    if file is None or file.is_file():  # a pipe can be read only once
        with suppress(BasketdError, OSError):
            state = daemon_state(Service.parse({**settings_in(file), **flags}).state)
            announcement.enter_context(announcing(state))
    return announcement


def _run(file: Path | None, flags: Mapping[str, Any], yes: bool) -> int:
    announcement = _announce(file, flags)
    gc.disable()  # imports make no garbage, but much to search through
    import uvloop

    from basketd_daemon.configuration import Configuration
    from basketd_daemon.daemon import Daemon
    from basketd_daemon.http.listeners import AddressNotUp
    from basketd_daemon.server import Server

    gc.freeze()
    gc.enable()
    try:
        daemon = Daemon(Configuration.load(file, flags), yes)
        announcement.close()  # the socket is only a moment away
        uvloop.new_event_loop().run_until_complete(_serve(daemon, Server(daemon)))
    except BasketdError as error:
        for line in str(error).split("\n"):
            log.error("%s", line)
        notify(STATUS=error)
        if isinstance(error, AddressNotUp):
            return os.EX_TEMPFAIL
        return 2 if isinstance(error, BadSetting) else 1
    except Exception:
        log.exception("basketd met a fault of its own. Please report it.")
        return os.EX_SOFTWARE
    return 0


async def _serve(daemon: Daemon, server: Server) -> None:
    loop = asyncio.get_running_loop()
    reloads = set()

    async def reload() -> None:
        with suppress(BasketdError):  # logged, and shown by `status`
            await daemon.reload()

    def on_hangup() -> None:
        reloads.add(task := asyncio.create_task(reload()))
        task.add_done_callback(reloads.discard)

    loop.add_signal_handler(signal.SIGTERM, daemon.stop_asked.set)
    loop.add_signal_handler(signal.SIGINT, daemon.stop_asked.set)
    loop.add_signal_handler(signal.SIGHUP, on_hangup)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    await server.run()
