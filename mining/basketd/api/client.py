"""A client for a running daemon. It needs only the standard library."""

from __future__ import annotations

import http.client
import io
import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast
from urllib.parse import urlencode, urlsplit

from basketd.api.addresses import SYSTEM_STATE, is_announced, own_state, socket_address
from basketd.api.asker import Asker
from basketd.errors import BadSetting, BasketdError, TooLarge, os_errors_as
from basketd.limits import DELIVERY_BYTES, MIB
from basketd.output.alerts import AlertsAnswer
from basketd.output.documents import Acknowledgement
from basketd.output.status import Status
from basketd.queries.options import Question

if TYPE_CHECKING:
    import pyarrow as pa

Document = dict[str, Any]
"""A JSON document of the HTTP API, with money as Decimal."""

BLOCK_BYTES = 1 << 18
FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 0.5
LAUNCH_SECONDS = 1  # for a daemon that was started just now to announce itself, and after that to open its socket
COMEBACK_SECONDS = 15  # for a daemon that died during a delivery


class NoDaemon(BasketdError):
    """Nothing answers at the address, or it went away before answering."""


class Refused(BasketdError):
    """The daemon answered with an error: its HTTP `status`, and its JSON `document`."""

    def __init__(self, status: int, document: Document) -> None:
        super().__init__(document.get("error", f"The daemon answered with status {status}."))
        self.status = status
        self.document = document


class Client(Asker):
    """Speaks to the daemon at `address`: a state directory, or the URL of one that was started with --listen.

    Without an address it takes BASKETD_STATE, else the user's own daemon, else the system's. Without a `token` it
    reads the file that BASKETD_TOKEN_FILE names. While the daemon is starting or has a full backlog, a request is
    tried again for `patience` seconds, and `on_wait` hears why. Each request has its own connection, so threads
    can share a client. Answers are the HTTP API's JSON documents, with money as `Decimal`.

    >>> client = Client()
    >>> client.push(b"receipt,item,amount\\n1,tea,2.5\\n1,bun,1.2\\n2,tea,2.5\\n", "monday.csv")["baskets"]
    2
    >>> client.support("tea", "bun")["utility"]
    Decimal('3.7')
    >>> client.status()["baskets"]
    2
    """

    def __init__(
        self,
        address: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        patience: float = 120,
        timeout: float | None = None,
        on_wait: Callable[[str], None] = lambda reason: None,
    ) -> None:
        self.address = os.fspath(address or os.environ.get("BASKETD_STATE") or "")
        self.is_remote = self.address.startswith(("http://", "https://"))
        self.patience = patience
        self.timeout = timeout
        self.on_wait = on_wait
        token = token or (_token_from_environment() if self.is_remote else None)
        if token and not (token.isascii() and token.isprintable() and " " not in token):
            raise BadSetting("A token is one word. Give the client a file with its own token, and nothing else.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def push(self, source: str | os.PathLike[str] | bytes | IO[bytes], name: str = "", **terms: Any) -> Acknowledgement:
        """Deliver a file, or bytes, or a seekable binary stream. `name` gives the format by its extension.

        A file counts once, by its name and content. Anything else is a new delivery, unless its `key` was used before.
        `terms` are those of `push_file`.
        """
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                return self.push_file(file, name or Path(source).name, **terms)
        terms["key"] = terms.get("key") or os.urandom(16).hex()
        return self.push_file(io.BytesIO(source) if isinstance(source, bytes) else source, name, **terms)

    def push_file(
        self,
        file: IO[bytes],
        name: str,
        *,
        key: str | None = None,
        wait: bool = True,
        replace: int | str | None = None,
        backfill: bool = False,
        till: str | None = None,
        same_number: str | list[str] | None = None,
    ) -> Acknowledgement:
        """Deliver an open file, known by its `key` or else by its name and content.

        With `wait`, return once queries reflect it. With `replace`, it takes the place of that delivery. With
        `backfill`, its baskets count even if they are too old for the ledger to tell a repeat. `till` names the
        till that they are from. `same_number` answers the question of an earlier refusal, once and for all.
        """
        if file.seek(0, os.SEEK_END) > DELIVERY_BYTES:
            raise TooLarge(f"{name or 'The delivery'} is larger than {DELIVERY_BYTES // MIB} MiB. Send it in parts.")
        return self._deliver(
            file,
            key,
            name=name,
            file=not key,
            wait=wait,
            replace=replace,
            backfill=backfill,
            till=till,
            same_number=same_number,
        )

    def status(self, *, expect_every: str | None = None) -> Status:
        """What has been counted and found, and anything that needs attention."""
        return cast(Status, self.get("/v1/status", expect_every=expect_every))

    def alerts(self, **options: object) -> AlertsAnswer:
        """What is wrong or was lately. The options are those of `basketd alerts`: open, after, limit, offset, all."""
        return cast(AlertsAnswer, self.get("/v1/alerts", **options))

    def get(self, path: str, /, **parameters: object) -> Document:
        """Any query of the HTTP API. A list repeats its parameter, and None leaves it out."""
        with self.open("GET", path, parameters) as response:
            return _document(response)

    def post(self, path: str, document: object = None, /, **parameters: object) -> Document:
        """Any command of the HTTP API, with `document` as its JSON body."""
        body = io.BytesIO(b"" if document is None else json.dumps(document).encode())
        with self.open("POST", path, parameters, body, {"Content-Type": "application/json"}) as response:
            return _document(response)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        parameters: Mapping[str, object] | None = None,
        body: IO[bytes] | None = None,
        headers: Mapping[str, str | bytes] | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        """A successful response, to be read as it streams in. Raises Refused or NoDaemon."""
        target = f"{path}?{_query(parameters or {})}".rstrip("?")
        deadline = time.monotonic() + self.patience
        pause = FIRST_PAUSE_SECONDS
        while True:
            with closing(self._connect()) as connection:
                response = self._exchange(connection, method, target, body, {**self._headers, **(headers or {})})
                if response.status == 200:
                    try:
                        yield response
                    except (http.client.HTTPException, ConnectionResetError) as error:
                        cause = "the daemon went away, or had waited too long for it to be read"
                        raise NoDaemon(f"The answer is not complete: {cause}. Try again.") from error
                    return
                refusal = Refused(response.status, _error_document(response))
            if not response.getheader("Retry-After") or time.monotonic() + pause > deadline:
                raise refusal
            self.on_wait(str(refusal))
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> Document:
        return self.get(f"/v1/{kind.query}", **options)

    def _table(self, kind: type[Question], options: Mapping[str, object]) -> pa.Table:
        import pyarrow as pa
        import pyarrow.parquet

        with self.open("GET", f"/v1/{kind.query}", {**options, "format": "parquet"}) as response:
            return pyarrow.parquet.ParquetFile(pa.BufferReader(response.read())).read()

    def _deliver(self, body: IO[bytes], key: str | None, **parameters: object) -> Acknowledgement:
        """A delivery has an identity, so it is safe to send again if the daemon dies before it answers."""
        headers = {"Idempotency-Key": os.fsencode(key)} if key else {}
        deadline = None
        while True:
            try:
                with self.open("POST", "/v1/batches", parameters, body, headers) as response:
                    return cast(Acknowledgement, _document(response))
            except NoDaemon as error:
                if deadline is None and error.__cause__ is None:  # there was no daemon to begin with
                    raise
                deadline = deadline or time.monotonic() + min(self.patience, COMEBACK_SECONDS)
                if time.monotonic() > deadline:
                    raise
                self.on_wait("The daemon went away. Waiting for it to come back.")
                time.sleep(LONGEST_PAUSE_SECONDS)

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        target: str,
        body: IO[bytes] | None,
        headers: dict[str, str | bytes],
    ) -> http.client.HTTPResponse:
        blocks = None
        if body is not None:
            size = body.seek(0, os.SEEK_END)
            body.seek(0)
            headers["Content-Length"] = str(size)
            blocks = (body.read(min(BLOCK_BYTES, size - at)) for at in range(0, size, BLOCK_BYTES))  # it may be growing
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # an early refusal may still be there to read
                connection.request(method, target, blocks, headers)
            return connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise NoDaemon(f"The daemon did not answer: {error}. Check its log, then try again.") from error

    def _connect(self) -> http.client.HTTPConnection:
        if self.is_remote:
            return self._connect_remote()
        places = [Path(self.address)] if self.address else [own_state(), SYSTEM_STATE]
        deadline = time.monotonic() + self.patience
        expected_by = time.monotonic() + LAUNCH_SECONDS
        while True:
            for state in places:
                if connection := self._connect_local(state):
                    return connection
            if time.monotonic() >= min(deadline, expected_by):
                break
            if any(map(is_announced, places)):
                self.on_wait("basketd is starting.")
                expected_by = time.monotonic() + LAUNCH_SECONDS
            time.sleep(FIRST_PAUSE_SECONDS)
        where = " or ".join(map(str, places))
        raise NoDaemon(f"No daemon is running in {where}. Start one with `basketd run`, or name it with --state.")

    def _connect_local(self, state: Path) -> http.client.HTTPConnection | None:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(state) as address:
                connection.sock.connect(address)
        except OSError as error:
            connection.close()
            if isinstance(error, PermissionError):
                advice = "Ask to join its operators' group (basketd, for the system service), and log in again."
                raise BasketdError(f"You may not use the daemon in {state}. {advice}") from None
            return None
        connection.sock.settimeout(self.timeout)
        return connection

    def _connect_remote(self) -> http.client.HTTPConnection:
        try:
            url = urlsplit(self.address)
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            connection = kind(url.hostname or "", url.port, timeout=self.timeout)
            connection.connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoDaemon(f"No daemon can be reached at {self.address}: {error}.") from None
        return connection


def _token_from_environment() -> str | None:
    path = os.environ.get("BASKETD_TOKEN_FILE")
    with os_errors_as(BadSetting, f"BASKETD_TOKEN_FILE names {path}, which cannot be read"):
        return Path(path).read_text().strip() if path else None


def _query(parameters: Mapping[str, object]) -> str:
    pairs = [
        (name.rstrip("_"), str(one).lower() if isinstance(one, bool) else one)
        for name, value in parameters.items()
        for one in (value if isinstance(value, list | tuple) else [value])
        if one is not None
    ]
    return urlencode(pairs, errors="surrogateescape")


def _document(response: http.client.HTTPResponse) -> Document:
    return cast(Document, json.loads(response.read(), parse_float=Decimal))


def _error_document(response: http.client.HTTPResponse) -> Document:
    try:
        return _document(response)
    except (ValueError, OSError, http.client.HTTPException):  # from a proxy, or cut short
        return {}
