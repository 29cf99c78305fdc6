"""Every call of the API."""

from typing import Any

from basketd_daemon.http import alerts, chain, changes, control, deliveries, ledger, monitoring, queries
from basketd_daemon.http.endpoint import Call, Endpoint, endpoint
from basketd_daemon.http.openapi import description


@endpoint("GET", "/v1/openapi.json", while_starting=True)
def openapi(_: Call) -> dict[str, Any]:
    """This description, as an OpenAPI 3.1 document."""
    return description(ENDPOINTS)


ENDPOINTS: list[Endpoint] = [
    *deliveries.routes,
    *monitoring.routes,
    *control.routes,
    *ledger.routes,
    *queries.routes,
    *changes.routes,
    *alerts.routes,
    *chain.routes,
    openapi,
]
