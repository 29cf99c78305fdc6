"""A client's connection. Every body arrives whole, and a slow, silent or oversized client costs others nothing."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from http import HTTPStatus
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from basketd import limits
from basketd_daemon.http.app import refusal

EVICTED_AFTER_SECONDS = 1  # of silence, when its place is needed


class Connection(HttpToolsProtocol):
    """Uvicorn's protocol, with what it lacks.

    It sets no limit on a request's headers, or on how long a client may take. It drops the body of a request that
    offers to upgrade, and whatever exceeds the stated length of a request that closes the connection.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._heard = time.monotonic()  # when the client last did its part
        self._has_begun = False  # a request's first byte is here, and its last is not
        self._header_bytes: int | None = None  # None but while headers are arriving
        self.parser = httptools.HttpRequestParser(self)  # without Uvicorn's leniency for bytes after the last request
        super().connection_made(transport)
        if len(self.connections) > limits.CONNECTIONS:
            self._make_room()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._parse(data)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > limits.HEADER_BYTES:
                self._hang_up(431, f"The request's headers are longer than {limits.HEADER_BYTES} bytes.")

    def on_message_begin(self) -> None:
        self._has_begun = True
        self._header_bytes = 0
        self._heard = time.monotonic()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._heard = time.monotonic()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._has_begun = False
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._heard = time.monotonic()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._heard = time.monotonic()
        super().pause_writing()

    def stalled_for(self, now: float) -> float:
        """Seconds that the daemon has been waiting for this client. A wait for the daemon does not count."""
        is_clients_turn = self.cycle is None or self.cycle.response_complete or self.flow.write_paused
        is_sending = self._has_begun and not self.flow.read_paused
        return now - self._heard if is_clients_turn or is_sending else 0

    def drop(self) -> None:
        self._hang_up(408, "The request stalled, and nothing from it was counted. Send it again.")
        self.transport.abort()
        self.connections.discard(self)

    def _parse(self, data: bytes) -> None:
        """The parser skips the body of a request that offers an upgrade, so it is read again without the offer."""
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    self._hang_up(400, "This is not a proxy.")
                    return
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                self._hang_up(400, "This is not a valid HTTP request, or its body is longer than its Content-Length.")
                return

    def _head_without_upgrade(self) -> bytes:
        request_line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([request_line, *headers, b"", b""])

    def _make_room(self) -> None:
        """Past the limit, the most stalled connection goes. If none has stalled, this one is turned away."""
        now = time.monotonic()
        slowest = max(every(self.connections), key=lambda each: each.stalled_for(now))
        message = f"The daemon already has {limits.CONNECTIONS} connections. Try again shortly."
        if slowest.stalled_for(now) >= EVICTED_AFTER_SECONDS:
            slowest.drop()
        elif len(self.connections) > 2 * limits.CONNECTIONS:
            self._hang_up(429, message)
        else:  # answer once it has spoken, or it may never see the answer
            self.app = refusal(429, message, {"Connection": "close"})

    def _hang_up(self, status: int, message: str) -> None:
        """Send this error unless an answer has begun, and close. The handler then gets no more of the body."""
        if self.transport.is_closing():
            return
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            response = refusal(status, message, {"Connection": "close"})
            lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(), *map(b": ".join, response.raw_headers)]
            self.transport.write(b"\r\n".join([*lines, b"", bytes(response.body)]))
        if self.cycle is not None:
            self.cycle.disconnected = True
        self.transport.close()


def every(connections: Iterable[object]) -> list[Connection]:
    """Uvicorn's set of open connections, all of which are ours."""
    return cast(list[Connection], list(connections))
