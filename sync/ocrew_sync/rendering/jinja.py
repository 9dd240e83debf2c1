"""Sandboxed Jinja with Copier's filters, which reports the variables that a render reads."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jinja2
import yaml
from jinja2.bccache import Bucket
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.rendering.errors import NeedsCopier
from ocrew_sync.rendering.memory import cache_folder

# Names that only Copier can supply.
COPIERS_OWN = frozenset(
    {"_copier_python", "_copier_phase", "_copier_operation", "_external_data", "pathjoin"}
)
UNKNOWN_SETTING = re.compile(r"_copier_conf(?!\.answers_file\b)")
TAG_START = re.compile(r"\{[{%#]")


class Output(NamedTuple):
    text: str
    variables_read: tuple[str, ...]


def _regex_search(value: Any, pattern: str, *groups: str, **flags: bool) -> str | None:
    if groups or flags:
        raise NeedsCopier
    match = re.search(pattern, value)
    return match[0] if match else None


def _regex_replace(
    value: Any = "", pattern: str = "", replacement: str = "", ignorecase: bool = False
) -> str:
    return re.sub(pattern, replacement, str(value), flags=re.IGNORECASE if ignorecase else 0)


def _from_yaml(value: Any) -> Any:
    return yaml.load(value, yaml.CSafeLoader) if isinstance(value, str) else value


def _to_nice_yaml(value: Any, indent: int = 4, **options: Any) -> str:
    return str(yaml.dump(value, indent=indent, allow_unicode=True, default_flow_style=False, **options))


FILTERS: dict[str, Callable[..., Any]] = {
    "from_json": json.loads,
    "from_yaml": _from_yaml,
    "quote": lambda value: shlex.quote(str(value)),
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
    "to_json": json.dumps,
    "to_nice_yaml": _to_nice_yaml,
}


class _CompiledCache(jinja2.FileSystemBytecodeCache):
    """A read-only or full disk costs speed, not the run."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            os.makedirs(self.directory, mode=0o700, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)


class _Loader(jinja2.BaseLoader):
    def __init__(self, source_of: Callable[[str], str | None]) -> None:
        self.source_of = source_of

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, None]:
        source = self.source(template)
        if UNKNOWN_SETTING.search(source):
            raise NeedsCopier
        # Jinja caches compiled code by this file name. A digest lets every copy of the template share it.
        return source, hashlib.sha1(f"{jinja2.__version__}{source}".encode()).hexdigest(), None

    def source(self, name: str) -> str:
        source = self.source_of(name)
        if source is None:
            raise jinja2.TemplateNotFound(name)
        return source

    def load(self, environment: jinja2.Environment, name: str, globals: Any = None) -> jinja2.Template:
        """A file without tags, such as each of the guard's modules, is not compiled: it renders as itself."""
        source = self.source(name)
        if "\r" in source or TAG_START.search(source):
            return super().load(environment, name, globals)

        def render(context: Context) -> Iterator[str]:
            yield source

        module = {"name": name, "__file__": name, "blocks": {}, "debug_info": "", "root": render}
        return jinja2.Template.from_module_dict(environment, module, globals)


class Jinja:
    def __init__(self, source_of: Callable[[str], str | None]) -> None:
        """`source_of` gives the text of a template by its name, or None if there is none."""
        variables_read: set[str] = set()

        class RecordingContext(Context):
            def resolve_or_missing(self, key: str) -> Any:
                variables_read.add(key)
                return super().resolve_or_missing(key)

        self.variables_read = variables_read
        self.environment = SandboxedEnvironment(
            loader=_Loader(source_of),
            bytecode_cache=_CompiledCache(str(cache_folder("jinja"))),
            keep_trailing_newline=True,
            auto_reload=False,
            # Folding constants costs the first render more time than it saves the later ones.
            optimized=False,
        )
        self.environment.context_class = RecordingContext
        self.environment.filters.update(FILTERS)

    def render(self, name: str, values: dict[str, Any]) -> Output:
        self.variables_read.clear()
        try:
            text = self.environment.get_template(name).render(values)
        except (NeedsCopier, OcrewError):
            raise
        except Exception as error:
            if re.match("No (filter|test) named", str(error)) or COPIERS_OWN & self.variables_read:
                raise NeedsCopier from None
            file, line = getattr(error, "name", None) or name, getattr(error, "lineno", None)
            raise OcrewError(f"the template does not render: {error}", file, line) from None
        if COPIERS_OWN & self.variables_read:
            raise NeedsCopier
        return Output(text, tuple(self.variables_read))
