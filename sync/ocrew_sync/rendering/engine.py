"""Render the files of one template, each once for each set of answers that it reads."""

import hashlib
import json
import posixpath
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.folder import Folder, OutsideProject
from ocrew_sync.rendering.memory import RenderMemory
from ocrew_sync.rendering.source import Source

if TYPE_CHECKING:
    from ocrew_sync.rendering.jinja import Jinja


class Variables:
    """Values by name, each with a digest that identifies it."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.digests: dict[str, bytes] = {}

    def set(self, name: str, value: Any, read_from: str | None = None) -> None:
        """`read_from` is the text that the value was parsed from, which is quicker to hash than the value."""
        self.values[name] = value
        if read_from is None:
            self.digests[name] = _digest("value", repr(value))
        else:
            self.digests[name] = _digest("text", read_from)

    def unset(self, name: str) -> None:
        self.values.pop(name, None)
        self.digests.pop(name, None)


@lru_cache(maxsize=256)
def _digest(kind: str, text: str) -> bytes:
    return hashlib.sha256(f"{kind} {text}".encode(errors="surrogatepass")).digest()


class Engine:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.folder = Folder(source.folder)
        self.memory = RenderMemory(source)
        # Each file is read once, so that no run sees two versions of it.
        self.contents: dict[str, bytes | None] = {}
        self.snippets: dict[str, str] = {}

    @cached_property
    def jinja(self) -> "Jinja":
        # Jinja is slow to import, and a run that remembers every render does without it.
        from ocrew_sync.rendering.jinja import Jinja

        return Jinja(self.source_of)

    def read(self, name: str) -> bytes | None:
        if name not in self.contents:
            try:
                self.contents[name] = self.folder.read(posixpath.normpath(name))
            except OutsideProject:
                raise OcrewError("this path leads out of the template", self.source.folder / name) from None
            self.memory.depend_on(name, self.contents[name])
        return self.contents[name]

    def source_of(self, name: str) -> str | None:
        if name in self.snippets:
            return self.snippets[name]
        data = self.read(name)
        return None if data is None else data.decode()

    def read_config(self, name: str, text: str) -> dict[str, Any]:
        """Parse `text`, which is all or part of the template's configuration file `name`.

        The result is remembered as JSON, so that a run with nothing new to render needs no PyYAML.
        """
        label = f"{name} (as JSON)"
        as_json = self.memory.recall(label, "", {})
        if as_json is None:
            document = parse_yaml(text, f"{self.source.location}/{name}")
            if not isinstance(document.value, dict):
                raise document.error("expected Copier's settings and questions")
            as_json = json.dumps(document.value).encode()
            self.memory.remember(label, "", {}, (), as_json)
        return dict(json.loads(as_json))

    def render_text(self, label: str, source: str, variables: Variables) -> str:
        """Render a snippet. Errors call it by its label, which no other snippet may have."""
        if "{" not in source:
            return source
        self.snippets[label] = source
        return self.render(label, variables).decode(errors="surrogatepass")

    def render(self, name: str, variables: Variables, path: str = "") -> bytes:
        """Render the file or snippet `name`. `path` is the project's file that it makes, if any."""
        output = self.memory.recall(name, path, variables.digests)
        if output is None:
            text, variables_read = self.jinja.render(name, variables.values)
            output = text.encode(errors="surrogatepass")
            self.memory.remember(name, path, variables.digests, variables_read, output)
        return output
