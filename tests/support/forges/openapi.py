"""Holds the stand-in for GitHub to the description that GitHub publishes, in the npm package @octokit/openapi."""

import functools
import json
import os

import jsonschema
import pytest

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@functools.cache
def description():
    if not (path := os.environ.get("GITTEAM_TEST_GITHUB_OPENAPI")):
        pytest.skip("GITTEAM_TEST_GITHUB_OPENAPI does not name api.github.com.json of @octokit/openapi")
    with open(path, "rb") as file:
        return json.load(file, object_hook=_with_null)


def _with_null(node):
    """Say OpenAPI's `nullable` in JSON Schema."""
    if node.get("nullable") is True and isinstance(node.get("type"), str):
        node["type"] = [node["type"], "null"]
        if "enum" in node:
            node["enum"] = [*node["enum"], None]
    return node


def _resolved(node):
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], description())
    return node


def _validate(value, schema):
    validator = jsonschema.Draft4Validator({**schema, "components": description()["components"]})
    # An error's own text would print the whole description.
    faults = [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(value)]
    assert not faults, faults


def _operation(call):
    method, path = call.split()
    return description()["paths"][path][method.lower()]


def check_request(call, values, body):
    """`values` are those of the path and of the query."""
    operation = _operation(call)
    parameters = {one["name"]: one["schema"] for one in map(_resolved, operation.get("parameters", ()))}
    for name, value in values.items():
        _validate(int(value) if parameters[name].get("type") == "integer" else value, parameters[name])
    if body is not None or operation.get("requestBody", {}).get("required"):
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        _validate(body, schema)
        assert any(body.keys() <= one.get("properties", {}).keys() for one in [schema, *schema.get("oneOf", ())]), body


def whole_reply(call, status, given):
    """Add the fields that the description requires. One that it does not know is an error."""
    schema = _resolved(_operation(call)["responses"][str(status)])["content"]["application/json"]["schema"]
    reply = _filled(schema, given)
    _validate(reply, schema)
    return reply


def _filled(schema, given):
    schema = _resolved(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _filled(choices[-1], given)
    if isinstance(given, list):
        return [_filled(schema["items"], item) for item in given]
    if not isinstance(given, dict):
        return given
    fields = schema.get("properties", {})
    blanks = {name: _blank(fields.get(name, {})) for name in schema.get("required", ()) if name not in given}
    return blanks | {name: _filled(fields[name], value) for name, value in given.items()}


def _blank(schema):
    schema = _resolved(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return _blank(choices[-1])
    kind = schema.get("type", "object")
    if isinstance(kind, list):
        return None
    return schema["enum"][0] if "enum" in schema else _filled(schema, {}) if kind == "object" else _BLANKS[kind]
