"""The sockets, each with its server."""

from __future__ import annotations

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.server import ServerState

from basketd import limits
from basketd.api.addresses import SOCKET_NAME, socket_address
from basketd.errors import BasketdError, os_errors_as
from basketd.settings.service import Address
from basketd_daemon.http.connections import Connection, every

BACKLOG = 2048


class AddressNotUp(BasketdError):
    """The machine does not have the address yet. Starting again later may work."""


class Listener:
    """Uvicorn's protocol on a socket of ours. Its own server would take over the signals and linger at the end."""

    def __init__(self, app: ASGIApp) -> None:
        self._config = uvicorn.Config(
            app, ws="none", interface="asgi3", log_config=None, access_log=False, proxy_headers=False
        )
        self._state = ServerState()

    async def serve(self, listening: socket.socket, tls: Callable[[], ssl.SSLContext | None]) -> None:
        """`tls` is asked at each handshake, so that a renewed certificate takes effect."""
        if context := tls():
            context.sni_callback = lambda connection, name, first: setattr(connection, "context", tls())
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self._config, self._state, {}),
            sock=listening,
            backlog=BACKLOG,
            ssl=context,
            ssl_handshake_timeout=10 if context else None,
        )

    def drop_stalled(self) -> None:
        """A few clients may pause in mid-answer for far longer, as one that feeds a pager does."""
        now = time.monotonic()
        connections = every(self._state.connections)
        stalled = [each for each in connections if each.stalled_for(now) > limits.CLIENT_SILENCE_SECONDS]
        paused = sorted((each for each in stalled if each.flow.write_paused), key=lambda each: each.stalled_for(now))
        for connection in stalled:
            is_spared = connection in paused[: limits.PAUSED_READERS]
            if not is_spared or connection.stalled_for(now) > limits.PAUSED_READER_SECONDS:
                connection.drop()

    async def close(self, grace: float) -> None:
        """Take no more connections, and give the answers that are under way `grace` seconds."""
        self._server.close()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=grace)


def unix_socket(state: Path) -> socket.socket:
    """The state's lock is held, so a socket file that is already there is stale."""
    listening = socket.socket(socket.AF_UNIX)
    with os_errors_as(BasketdError, f"{state / SOCKET_NAME} cannot be made", "Choose another --state."):
        (state / SOCKET_NAME).unlink(missing_ok=True)
        with socket_address(state) as address:
            listening.bind(address)
        (state / SOCKET_NAME).chmod(0o660)
    return listening


def tcp_socket(address: Address) -> socket.socket:
    try:
        family, *_, resolved = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        return socket.create_server(resolved, family=family)
    except (OSError, UnicodeError) as error:
        is_early = getattr(error, "errno", None) in (errno.EADDRNOTAVAIL, socket.EAI_AGAIN)
        cause = getattr(error, "strerror", error)
        message = f"--listen {address} cannot be used: {cause}. Give an address of this machine, and a free port."
        raise (AddressNotUp if is_early else BasketdError)(message) from None
