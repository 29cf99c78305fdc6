"""Calls for operators and their monitors."""

from dataclasses import dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, setting, switch
from basketd_daemon.http.endpoint import Call, endpoint, json_response
from basketd_daemon.metrics import Metrics
from basketd_daemon.status import problems_of, status_of


@dataclass(frozen=True)
class Expectation(Group):
    expect_every: Duration | None = setting(
        None, Duration.parse, "TIME", "Silence longer than this is a problem. Default: the daemon's own setting."
    )


@dataclass(frozen=True)
class Strictness(Group):
    strict: bool = switch("Fail on any problem, as `basketd status --check` does.")


@endpoint(
    "GET",
    "/v1/status",
    Expectation,
    answer="`seq`, `baskets`, `window`, `counts`, `thresholds`, `stale`, `problems` by kind, and the daemon's tallies.",
)
async def status(call: Call) -> dict[str, Any]:
    """What has been counted and found, and anything that needs attention."""
    return status_of(call.daemon, call.options(Expectation).expect_every)


@endpoint("GET", "/v1/settings", answer="`settings` by name, as text, and the `config` file.")
async def settings(call: Call) -> dict[str, Any]:
    """The settings in force."""
    configuration = call.daemon.configuration
    return {"config": configuration.file and str(configuration.file), "settings": configuration.written()}


@endpoint(
    "GET",
    "/healthz",
    Strictness,
    answer="`ok`, and `problems` by kind.",
    errors={503: "The daemon is starting, stuck, or cannot write to its disk."},
)
async def healthz(call: Call) -> Response:
    """Whether the daemon can take deliveries and answer."""
    problems, strict = problems_of(call.daemon), call.options(Strictness).strict
    if failures := [sentence for kind, sentence in problems.items() if strict or kind in ("hung", "storage")]:
        return json_response({"ok": False, "problems": problems, "error": " ".join(failures)}, 503)
    return json_response({"ok": True, "problems": problems})


@endpoint("GET", "/metrics", answer="Prometheus's text format.", media_type="text/plain")
def metrics(call: Call) -> Response:
    """The daemon's figures, and those of each --gauge."""
    return Response(generate_latest(Metrics(call.daemon)), media_type=CONTENT_TYPE_LATEST)


routes = [status, settings, healthz, metrics]
