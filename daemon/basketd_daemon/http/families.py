"""Every call of the API."""

from importlib import import_module

from basketd_daemon.http.endpoint import Endpoint

FAMILIES: list[str] = [
    "deliveries",
    "monitoring",
    "control",
    "ledger",
    "queries",
    "changes",
    "openapi",
]


def endpoints() -> list[Endpoint]:
    return [each for family in FAMILIES for each in import_module(f"basketd_daemon.http.{family}").routes]
