"""Sandboxed Jinja that compiles a source once, and renders it once for each set of answers it reads."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2.bccache import Bucket
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_bytes

REMEMBERED_RENDERS = 2000
# Names that only Copier can supply.
COPIERS_OWN = frozenset(
    {"_copier_python", "_copier_phase", "_copier_operation", "_external_data", "pathjoin"}
)
UNKNOWN_SETTING = re.compile(r"_copier_conf(?!\.answers_file\b)")
# Jinja also changes the ends of lines.
NEEDS_JINJA = re.compile(r"\{[{%#]|\r")


class BeyondSubset(Exception):
    """The template uses a part of Copier that only Copier implements."""


class Variables:
    """Values by name, each with a text that identifies it."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.keys: dict[str, str] = {}

    def set(self, name: str, value: Any, key: str | None = None) -> None:
        self.values[name] = value
        self.keys[name] = key or repr(value)


def _regex_search(value: Any, pattern: str, *groups: str, **flags: bool) -> str | None:
    if groups or flags:
        raise BeyondSubset
    match = re.search(pattern, value)
    return match[0] if match else None


def _regex_replace(
    value: Any = "", pattern: str = "", replacement: str = "", ignorecase: bool = False
) -> str:
    return re.sub(pattern, replacement, str(value), flags=re.IGNORECASE if ignorecase else 0)


def _to_nice_yaml(value: Any, indent: int = 4, **options: Any) -> str:
    return str(yaml.dump(value, indent=indent, allow_unicode=True, default_flow_style=False, **options))


FILTERS: dict[str, Callable[..., Any]] = {
    "from_json": json.loads,
    "from_yaml": lambda text: yaml.load(text, yaml.CSafeLoader) if isinstance(text, str) else text,
    "quote": lambda value: shlex.quote(str(value)),
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
    "to_json": json.dumps,
    "to_nice_yaml": _to_nice_yaml,
}


class _CompiledCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        # A read-only or full disk costs speed, not the run.
        with suppress(OSError):
            os.makedirs(self.directory, mode=0o700, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)


class _Loader(jinja2.FunctionLoader):
    """Passes a file without Jinja in it through, as the guard's many modules are. Compiling them is slow."""

    def load(self, environment: jinja2.Environment, name: str, globals: Any = None) -> jinja2.Template:
        source, _, _ = self.get_source(environment, name)
        if NEEDS_JINJA.search(source):
            return super().load(environment, name, globals)

        def render(context: Context) -> Iterator[str]:
            yield source

        module = {"name": name, "__file__": name, "blocks": {}, "debug_info": "", "root": render}
        return jinja2.Template.from_module_dict(environment, module, globals)


class Engine:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        self.snippets: dict[str, str] = {}
        self.names_read: dict[str, tuple[str, ...]] = {}
        self.renders: dict[tuple[str | None, ...], str] = {}
        reading: dict[str, None] = {}
        self.reading = reading

        class RecordingContext(Context):
            def resolve_or_missing(self, key: str) -> Any:
                reading[key] = None
                return super().resolve_or_missing(key)

        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "ocrew", "jinja")
        self.jinja = SandboxedEnvironment(
            loader=_Loader(self.load),
            bytecode_cache=_CompiledCache(str(cache)),
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self.jinja.context_class = RecordingContext
        self.jinja.filters.update(FILTERS)

    def read(self, name: str) -> bytes:
        real = Path(os.path.realpath(self.folder / name))
        if not real.is_relative_to(self.folder):
            raise OcrewError("this path leads out of the template", self.folder / name)
        return read_bytes(real)

    def load(self, name: str) -> tuple[str, str, None] | None:
        try:
            source = self.snippets[name] if name in self.snippets else self.read(name).decode()
        except FileNotFoundError:
            return None
        if UNKNOWN_SETTING.search(source):
            raise BeyondSubset
        # The compiled form is filed under this stand-in for a file name, so every clone shares it.
        return source, hashlib.sha1(f"{jinja2.__version__}{source}".encode()).hexdigest(), None

    def render_text(self, label: str, source: str, variables: Variables) -> str:
        if "{" not in source:
            return source
        self.snippets[label] = source
        return self.render(label, variables)

    def render(self, name: str, variables: Variables, output: str = "") -> str:
        """One source can make several outputs, and each may read other answers."""
        names = self.names_read.get(name + output, ())
        remembered = self.renders.get((name, *names, *map(variables.keys.get, names)))
        if remembered is not None:
            return remembered
        self.reading.clear()
        try:
            text = self.jinja.get_template(name).render(variables.values)
        except (BeyondSubset, OcrewError):
            raise
        except Exception as error:
            if re.match("No (filter|test) named", str(error)) or not COPIERS_OWN.isdisjoint(self.reading):
                raise BeyondSubset from None
            file, line = getattr(error, "name", None) or name, getattr(error, "lineno", None)
            raise OcrewError(f"the template does not render: {error}", file, line) from None
        if not COPIERS_OWN.isdisjoint(self.reading):
            raise BeyondSubset
        if len(self.renders) > REMEMBERED_RENDERS:
            self.renders.clear()
        names = self.names_read[name + output] = tuple(dict.fromkeys(names) | self.reading)
        self.renders[name, *names, *map(variables.keys.get, names)] = text
        return text
