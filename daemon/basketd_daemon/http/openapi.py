"""The API's description, made from the same declarations that serve it."""

import inspect
from dataclasses import Field, fields
from importlib.metadata import version
from typing import Any

from basketd.queries.questions import Wire
from basketd_daemon.http.answering import MEDIA_TYPES
from basketd_daemon.http.endpoint import Answer, Call, Endpoint, endpoint
from basketd_daemon.http.families import endpoints
from basketd_daemon.http.schemas import ANSWERS

ERROR = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
DESCRIPTION = (
    "Served on the Unix socket basketd.sock in the state directory, and with --listen over TCP, where it needs the "
    "bearer token. Money is a JSON number written exactly. While the daemon starts or stops, it answers 503."
)


@endpoint("GET", "/v1/openapi.json", answer="An OpenAPI 3.1 document.", while_starting=True)
def openapi(_: Call) -> Answer:
    """This description."""
    return description()


def description() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints():
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "basketd", "version": version("basketd"), "description": DESCRIPTION},
        "paths": paths,
        "components": {"schemas": {"Error": ERROR}, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
    }


def _operation(each: Endpoint) -> dict[str, Any]:
    summary, _, details = (inspect.getdoc(each.handler) or "").partition("\n\n")
    parameters = [_parameter(field) for group in each.options for field in fields(group)]
    parameters += [
        {"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}}
        for name, meaning in each.headers.items()
    ]
    error = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    failures = [*each.errors.items(), ("default", "An error, with its cause and the next step.")]
    schema = ANSWERS.get((each.method, each.path))
    content = {each.media_type: {"schema": schema} if schema else {}}
    content |= {MEDIA_TYPES[format]: {} for format in ("csv", "spmf") if Wire in each.options}
    responses: dict[str, Any] = {"200": {"description": each.answer, "content": content}}
    responses |= {str(status): {"description": when, "content": error} for status, when in failures}
    operation = {
        "operationId": each.method.lower() + each.path.removeprefix("/v1").replace("/", "_").replace(".", "_"),
        "summary": summary,
        "description": " ".join([*details.split(), *["Not served over TCP."] * each.local_only]),
        "parameters": parameters,
        "responses": responses,
    }
    if each.body:
        media_type = "*/*" if each.takes_delivery else "application/json"
        operation["requestBody"] = {"description": each.body, "content": {media_type: {}}}
    return operation


def _parameter(field: Field[Any]) -> dict[str, Any]:
    metavar = field.metadata["metavar"]
    schema: dict[str, Any] = {"type": "boolean" if isinstance(field.default, bool) else "string"}
    if "|" in metavar and metavar.islower():
        schema["enum"] = metavar.split("|")
    if field.metadata["many"]:
        schema = {"type": "array", "items": schema}
    return {"name": field.name.rstrip("_"), "in": "query", "description": field.metadata["help"], "schema": schema}


routes = [openapi]
