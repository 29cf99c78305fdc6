"""Calls for operators and their monitors."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from basketd.output.status import Problem, Problems, Status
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


class Settings(TypedDict):
    """The settings by name, as text, and the `config` file that they were read from."""

    config: str | None
    settings: dict[str, str | list[str]]


class HealthCheck(TypedDict):
    """All problems by kind, also those that do not fail the check."""

    ok: bool
    problems: Problems
    error: NotRequired[str]


@endpoint("GET", "/v1/status", Expectation)
async def status(call: Call) -> Status:
    """What has been counted and found, and anything that needs attention."""
    return status_of(call.daemon, call.options(Expectation).expect_every)


@endpoint("GET", "/v1/settings")
async def settings(call: Call) -> Settings:
    """The settings in force."""
    configuration = call.daemon.configuration
    return {"config": str(configuration.file) if configuration.file else None, "settings": configuration.written()}


@endpoint(
    "GET",
    "/healthz",
    Strictness,
    document=HealthCheck,
    errors={503: "The daemon is starting, stuck, or cannot write to its disk."},
)
async def healthz(call: Call) -> Response:
    """Whether the daemon can take deliveries and answer."""
    problems = problems_of(call.daemon)
    fatal = set(Problem) if call.options(Strictness).strict else {Problem.HUNG, Problem.STORAGE}
    if failures := [sentence for kind, sentence in problems.items() if kind in fatal]:
        return json_response(HealthCheck(ok=False, problems=problems, error=" ".join(failures)), status=503)
    return json_response(HealthCheck(ok=True, problems=problems))


@endpoint("GET", "/metrics", document=str, media_type="text/plain")
def metrics(call: Call) -> Response:
    """The daemon's figures, and those of each --gauge, in Prometheus's text format."""
    return Response(generate_latest(Metrics(call.daemon)), media_type=CONTENT_TYPE_LATEST)


routes = [status, settings, healthz, metrics]
