"""The API's description, made from the same declarations that serve it."""

import json
from collections.abc import Sequence
from dataclasses import Field, fields
from importlib.metadata import version
from typing import Any

import msgspec

from basketd.queries.daemon_options import Wire
from basketd_daemon.http.answering import MEDIA_TYPES
from basketd_daemon.http.endpoint import Endpoint, Error

Json = dict[str, Any]
"""A part of the description. OpenAPI fixes its form."""

DESCRIPTION = (
    "Served on the Unix socket basketd.sock in the state directory, and with --listen over TCP, where it needs a "
    "bearer token. Money is a JSON number written exactly. While the daemon starts or stops, it answers 503."
)


def description(endpoints: Sequence[Endpoint]) -> Json:
    (error, *answers), components = _schemas([Error, *(each.document for each in endpoints)])
    paths: dict[str, Json] = {}
    for each, answer in zip(endpoints, answers, strict=True):
        operation = _operation(each) | {"responses": _responses(each, answer, error)}
        paths.setdefault(each.path, {})[each.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "basketd", "version": version("basketd"), "description": DESCRIPTION},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
    }


def _schemas(documents: list[Any]) -> tuple[list[Json], dict[str, Json]]:
    """A schema for each document, and the named ones that they refer to."""

    def decimal_as_number(schema: Json) -> Json:  # msgspec itself would write it as a string
        return {"type": "number"} if schema.get("format") == "decimal" else schema

    made = msgspec.json.schema_components(documents, ref_template="#/components/schemas/{name}")
    schemas, components = json.loads(json.dumps(made), object_hook=decimal_as_number)
    return schemas, components


def _operation(each: Endpoint) -> Json:
    summary, _, details = each.help.partition("\n\n")
    remarks = [*details.split(), "Not served over TCP."] if each.local_only else details.split()
    parameters = [_parameter(field) for group in each.options for field in fields(group)]
    for name, meaning in each.headers.items():
        parameters.append({"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}})
    operation: Json = {
        "operationId": each.method.lower() + each.path.removeprefix("/v1").replace("/", "_").replace(".", "_"),
        "summary": summary,
        "description": " ".join(remarks),
        "parameters": parameters,
    }
    if each.body:
        media_type = "*/*" if each.takes_delivery else "application/json"
        operation["requestBody"] = {"description": each.body, "content": {media_type: {}}}
    return operation


def _responses(each: Endpoint, answer: Json, error: Json) -> Json:
    content: Json = {media_type: {} for media_type in MEDIA_TYPES.values()} if Wire in each.options else {}
    content[each.media_type] = {"schema": answer}
    meaning = each.document.__doc__ if "$ref" in answer and each.document.__doc__ else "Done."
    responses = {"200": {"description": " ".join(meaning.split()), "content": content}}
    for status, when in [*each.errors.items(), ("default", "An error, with its cause and the next step.")]:
        responses[str(status)] = {"description": when, "content": {"application/json": {"schema": error}}}
    return responses


def _parameter(field: Field[Any]) -> Json:
    metavar = field.metadata["metavar"]
    schema: Json = {"type": "boolean" if isinstance(field.default, bool) else "string"}
    if "|" in metavar and metavar.islower():
        schema["enum"] = metavar.split("|")
    if field.metadata["many"]:
        schema = {"type": "array", "items": schema}
    return {"name": field.name.rstrip("_"), "in": "query", "description": field.metadata["help"], "schema": schema}
