"""All of a daemon's settings, from its flags and its file, read and checked together."""

from __future__ import annotations

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from basketd.api.addresses import daemon_state
from basketd.errors import BadSetting, os_errors_as
from basketd.reading.products import current_products
from basketd.reading.systems.descriptions import known_systems
from basketd.settings.amounts import Size
from basketd.settings.file import settings_in
from basketd.settings.mining import DAEMON_WINDOW, Mining
from basketd.settings.reading import Reading
from basketd.settings.service import Bounds, Service
from basketd_daemon.directory.folder import ages_in_done, would_take
from basketd_daemon.directory.names import KEEP_OUT
from basketd_daemon.engine import EngineOptions
from basketd_daemon.memory import default_search_memory, memory_limit
from basketd_daemon.tokens import Tokens


@dataclass(frozen=True)
class Configuration:
    """The settings of one start or reload. `file` and `flags` are kept so that a reload can read them again."""

    file: Path | None
    flags: Mapping[str, Any]
    state: Path
    service: Service
    mining: Mining
    reading: Reading
    bounds: Bounds
    tokens: Tokens | None
    tls: ssl.SSLContext | None

    @classmethod
    def load(cls, file: Path | None, flags: Mapping[str, Any]) -> Configuration:
        values = {"window": DAEMON_WINDOW, **settings_in(file), **flags}
        service = Service.parse(values)
        reading = Reading.parse(values)
        state = daemon_state(service.state)
        _check_places(file, state, service, reading)
        current_products(reading, state)
        known_systems(reading.system)  # a mistake in it stops the start, and not each delivery
        tokens = Tokens(service.token_file) if service.listen and service.token_file else None
        tls = _tls(service.tls_cert, service.tls_key) if service.listen and service.tls_cert else None
        return cls(file, flags, state, service, Mining.parse(values), reading, Bounds.parse(values), tokens, tls)

    def reloaded(self) -> Configuration:
        """What the files say now. Raises BadSetting if a running daemon cannot take it on."""
        new = self.load(self.file, self.flags)
        fixed = {
            "state": new.state != self.state,
            "listen": new.service.listen != self.service.listen,
            "tls-cert": (new.tls is None) != (self.tls is None),
        }
        if changed := [name for name, differs in fixed.items() if differs]:
            raise BadSetting(f"{self.file}: changing {' and '.join(changed)} takes a restart.")
        return new

    def changes_from(self, old: Configuration) -> list[str]:
        before = old.written()
        after = self.written()
        return [
            f"{name.replace('_', '-')}: {_shown(before.get(name))} -> {_shown(after.get(name))}"
            for name in before | after
            if before.get(name) != after.get(name)
        ]

    def written(self) -> dict[str, str | list[str]]:
        return self.service.written() | self.mining.written() | self.reading.written() | self.bounds.written()

    def engine_options(self) -> EngineOptions:
        search_memory = self.bounds.search_memory or Size(default_search_memory(memory_limit()))
        return EngineOptions(
            **vars(replace(self.bounds, search_memory=search_memory)),
            keep_done=self.service.keep_done,
            ages_in_done=partial(ages_in_done, self.service.watch) if self.service.watch else tuple,
        )


def _shown(value: str | list[str] | None) -> str:
    return (" ".join(value) if isinstance(value, list) else value) or "unset"


def _check_places(file: Path | None, state: Path, service: Service, reading: Reading) -> None:
    prices = reading.prices
    if prices and not os.access(prices, os.R_OK):
        raise BadSetting(f"--prices {prices} cannot be read. Check the path and its permissions.")
    if (watch := service.watch) is None:
        return
    if os.path.realpath(watch) == os.path.realpath(state):
        raise BadSetting(f"--watch and --state are both {state}. Give each a directory of its own.")
    own_files = {
        "--config": file,
        "--prices": prices,
        "--products": reading.products,
        "--token-file": service.token_file,
        "--tls-cert": service.tls_cert,
        "--tls-key": service.tls_key,
    }
    for flag, path in own_files.items():
        if path and would_take(watch, path):
            advice = f"Move it, or keep it in a subfolder that holds a file called {KEEP_OUT}."
            raise BadSetting(f"{flag} {path} is in the watched directory, where it would count as sales. {advice}")


def _tls(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    advice = "Give a PEM certificate and its key, without a passphrase."
    with os_errors_as(BadSetting, f"--tls-cert {certificate} cannot be used", advice):
        context.load_cert_chain(certificate, key, password=b"")  # never prompt
    return context
