"""GitHub's OpenAPI description, as a judge of requests and replies."""

import json
import re
from functools import cache
from typing import NamedTuple

from jsonschema import Draft4Validator

from tests.support import tools

PACKAGE = "@octokit/openapi@24.0.0"
CLOUD, ENTERPRISE = "api.github.com.json", "ghes-3.19.json"
FILLERS = {"string": "", "integer": 0, "number": 0, "boolean": False}
# A few fields are required without being described.
UNDESCRIBED = {"or-null": True}
# The description lets these hold slashes.
PATH_LIKE = ("branch", "base", "head", "path")


class Breach(AssertionError):
    pass


class Operation(NamedTuple):
    id: str
    arguments: dict
    description: dict


def _install(folder):
    """The package is 400 MB, nearly all of it other editions of these two files."""
    folder.mkdir()
    tools.run_installer("npm", "pack", "--silent", PACKAGE, cwd=folder)
    (archive,) = folder.glob("*.tgz")
    members = [f"package/generated/{name}" for name in (CLOUD, ENTERPRISE)]
    tools.run_installer("tar", "-xzf", archive, "--strip-components=2", *members, cwd=folder)
    archive.unlink()


def _with_null(node):
    """OpenAPI's `nullable`, in JSON Schema's words."""
    if node.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, node | {"nullable": False}], "or-null": True}
    return node


def _pattern(template):
    def group(found):
        return f"(?P<{found[1].replace('-', '_')}>{'.+' if found[1] in PATH_LIKE else '[^/]+'})"

    return re.sub(r"{([^}]+)}", group, template.replace(".", r"\."))


@cache
def contract(edition):
    return Contract(tools.installed("github-openapi", (PACKAGE, CLOUD, ENTERPRISE), _install) / edition)


class Contract:
    def __init__(self, file):
        self.spec = json.loads(file.read_bytes(), object_hook=_with_null)
        # The most literal template goes first, so that /branches/{branch}/protection is no branch's name.
        templates = sorted(self.spec["paths"], key=lambda text: -len(re.sub(r"{[^}]+}", "", text)))
        self.routes = [(_pattern(template), template) for template in templates]
        self.compiled = cache(re.compile)

    def resolved(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.spec["components"][kind][name]
        return node

    def operation(self, method, path):
        for pattern, template in self.routes:
            description = self.spec["paths"][template].get(method.lower())
            if description and template[:5] == path[:5] and (found := self.compiled(pattern).fullmatch(path)):
                return Operation(description["operationId"], found.groupdict(), description)
        raise Breach("there is no such operation")

    def check_request(self, operation, query, body):
        listed = map(self.resolved, operation.description.get("parameters", []))
        parameters = {parameter["name"]: parameter for parameter in listed}
        for name, text in (query | operation.arguments).items():
            if name not in parameters:
                raise Breach(f"there is no parameter {name}")
            self._check_parameter(parameters[name]["schema"], text)
        for name, parameter in parameters.items():
            if parameter.get("required") and name not in query | operation.arguments:
                raise Breach(f"the parameter {name} is missing")
        described = self.resolved(operation.description.get("requestBody", {}))
        if body is not None and not described:
            raise Breach("the operation takes no body")
        if body is not None or described.get("required"):
            self._check(described["content"]["application/json"]["schema"], body)

    def _check_parameter(self, schema, text):
        is_text = self.resolved(schema).get("type", "string") == "string"
        self._check(schema, text if is_text else json.loads(text))

    def reply(self, operation, status, fields):
        """The fields, with a filler for each required one that the stand-in has no use for."""
        described = operation.description["responses"].get(str(status))
        if described is None and status < 400:
            raise Breach(f"the operation never answers {status}")
        if fields is None:
            return None
        # GitHub describes only some of each operation's errors, but all have the same form.
        basic_error = {"$ref": "#/components/schemas/validation-error"}
        content = self.resolved(described or {}).get("content", {}).get("application/json", {})
        schema = content["schema"] if status < 400 else basic_error
        completed = self._completed(schema, fields)
        self._check(schema, completed)
        return completed

    def _check(self, schema, value):
        validator = Draft4Validator({**schema, "components": self.spec["components"]})
        for error in validator.iter_errors(value):
            raise Breach(f"at {error.json_path}: {error.message[-300:]}")
        self._refuse_unknown_fields([schema], value)

    def _shapes(self, schema):
        """The schema and all its alternatives."""
        schema = self.resolved(schema)
        yield schema
        for key in ("allOf", "anyOf", "oneOf"):
            for part in schema.get(key, []):
                yield from self._shapes(part)

    def _refuse_unknown_fields(self, schemas, value):
        """GitHub ignores a field that it does not know, which would hide a mistake."""
        shapes = [shape for schema in schemas for shape in self._shapes(schema)]
        if isinstance(value, list):
            for item in value:
                self._refuse_unknown_fields([shape["items"] for shape in shapes if "items" in shape], item)
        elif isinstance(value, dict):
            described = [shape["properties"] for shape in shapes if "properties" in shape]
            for name, item in value.items():
                known = [properties[name] for properties in described if name in properties]
                is_required = any(name in shape.get("required", []) for shape in shapes)
                if described and not (known or is_required):
                    raise Breach(f"there is no field {name}")
                self._refuse_unknown_fields(known, item)

    def _completed(self, schema, value):
        if isinstance(value, list):
            items = next(shape["items"] for shape in self._shapes(schema) if "items" in shape)
            return [self._completed(items, item) for item in value]
        if not isinstance(value, dict):
            return value
        shapes = [shape for shape in self._shapes(schema) if "properties" in shape]
        shape = next((shape for shape in shapes if value.keys() <= shape["properties"].keys()), None)
        if shape is None or {"type", "parameters"} <= value.keys():
            return value  # A rule is stored as it was sent, and judged as that.
        properties = shape["properties"]
        missing = [name for name in shape.get("required", []) if name not in value]
        given = {name: self._completed(properties[name], item) for name, item in value.items()}
        return {name: self._filler(properties.get(name, UNDESCRIBED)) for name in missing} | given

    def _filler(self, schema):
        schema = self.resolved(schema)
        if "or-null" in schema:
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type") == "array":
            return []
        if schema.get("type") in FILLERS:
            return FILLERS[schema["type"]]
        return self._completed(schema, {})
