"""The daemon's own settings: where deliveries come from, what it may spend, and what it keeps."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from basketd.errors import BadSetting
from basketd.settings.amounts import Duration, Size
from basketd.settings.fields import Group, setting, switch, whole_number
from basketd.settings.mining import DAY, Span, parse_span


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65_536):
        raise ValueError("write it like 8443, 0.0.0.0:8443 or [::1]:8443")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


def parse_path(text: str) -> Path:
    if not text or "\0" in text:
        raise ValueError("give a path")
    return Path(text).absolute()


def items_of(gauge: str) -> list[str]:
    """The items of a --gauge, which is written like a line of CSV."""
    return sorted({item.strip() for item in next(csv.reader([" ".join(gauge.splitlines())], skipinitialspace=True))})


def parse_gauge(text: str) -> str:
    if not text or not all(items_of(text)):
        raise ValueError("list the items like bread,butter")
    return text


@dataclass(frozen=True)
class Service(Group):
    state: Path | None = setting(
        None, parse_path, "DIR", "Where the database and socket are. Default: BASKETD_STATE, or ~/.local/state/basketd."
    )
    watch: Path | None = setting(None, parse_path, "DIR", "Take the files that are dropped in this directory.")
    follow: tuple[str, ...] = setting(
        (),
        str,
        "PATTERN",
        "Count these files there line by line as they grow: journal.csv or 'till*/*.log'. May be repeated.",
        many=True,
    )
    leave_files: bool = switch("Do not move files to done/ or rejected/: for a directory that is read-only.")
    keep_done: Duration | None = setting(
        None, Duration.parse, "TIME", "Delete files that have been in done/ this long: 90d. Default: keep them."
    )
    settle: Duration = setting(
        Duration(30),
        Duration.parse,
        "TIME",
        "Where it cannot be known whether a file is still open, wait until it is unchanged this long. Default: 30s.",
    )
    listen: Address | None = setting(
        None, parse_address, "HOST:PORT", "Serve over TCP too; a port alone is on loopback. It needs --token-file."
    )
    token_file: Path | None = setting(None, parse_path, "FILE", "The tokens of TCP clients, a line for each.")
    tls_cert: Path | None = setting(None, parse_path, "FILE", "Serve TCP over TLS, with this PEM certificate chain.")
    tls_key: Path | None = setting(None, parse_path, "FILE", "Its private key, unless that is in the same file.")
    expect_every: Duration | None = setting(
        None, Duration.parse, "TIME", "Report a problem when nothing is delivered for this long: 2h. Default: never."
    )
    gauge: tuple[str, ...] = setting(
        (), parse_gauge, "ITEMS", "Publish an itemset's figures in /metrics: bread,butter. May be repeated.", many=True
    )

    def __post_init__(self) -> None:
        if self.listen and not self.token_file:
            raise BadSetting("--listen needs --token-file. Make one with: (umask 077; openssl rand -hex 32 > token)")
        if self.follow and not self.watch:
            raise BadSetting("--follow needs --watch, the directory that the journals are in.")
        if any(pattern.startswith(("/", "./", "../")) for pattern in self.follow):
            raise BadSetting("--follow takes a path from the watched directory, like journal.csv or till1/*.log.")
        if self.tls_key and not self.tls_cert:
            raise BadSetting("--tls-key needs --tls-cert, the certificate that it belongs to.")


@dataclass(frozen=True)
class Bounds(Group):
    """None of these changes an answer."""

    heading: ClassVar[str] = "Budgets and retention"

    threads: int | None = setting(None, whole_number(1), "N", "Mine on at most N threads. Default: one for each core.")
    search_memory: Size | None = setting(
        None,
        Size.parse,
        "SIZE",
        "What one search may hold. Default: a quarter of the cgroup's or machine's memory beyond 256MiB, up to 4GiB.",
    )
    search_time: Duration = setting(Duration(60), Duration.parse, "TIME", "What one search may take. Default: 60s.")
    checkpoint_every: Duration = setting(
        Duration(300), Duration.parse, "TIME", "Save the results at least this often while batches arrive. Default: 5m."
    )
    remember: Span = setting(
        Span(seconds=400 * DAY, batches=1_000_000),
        parse_span,
        "SPAN",
        "How long the ledger knows a delivery or a receipt, written like --window. Default: 400d,1000000.",
    )
    keep_baskets: int = setting(
        200_000,
        whole_number(0),
        "N",
        "Baskets kept in full after they leave the window, so that it can be widened. Default: 200000.",
    )
    keep_changes: int = setting(1000, whole_number(1), "N", "Records kept for `basketd changes`. Default: 1000.")
