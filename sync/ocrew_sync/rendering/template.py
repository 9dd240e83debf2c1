"""Render a Copier template directly, which is hundreds of times quicker than Copier for a fleet."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, read_bytes
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.rendering.answers import ENTRY_NUMBER, Given
from ocrew_sync.rendering.engine import BeyondSubset, Engine, Variables
from ocrew_sync.rendering.files import Kind, Render, Rendered, is_listed, walk
from ocrew_sync.rendering.questions import Question, refuse_unknown
from ocrew_sync.rendering.soundness import refuse_broken_rules, refuse_broken_settings
from ocrew_sync.rendering.source import BUILTIN, Source

SUFFIX = ".jinja"
KNOWN_SETTINGS = re.compile(
    r"_(min_copier_version|subdirectory|exclude|skip_if_exists|ocrew_\w+|message_\w+)"
)
INTRICATE_PATTERN = re.compile(r"[{!]|\*\*")
YIELD = re.compile(r"\{%-?\s*yield\s+(\w+)\s+from\s+(.+?)\s*-?%\}(.*?)\{%-?\s*endyield\s*-?%\}")

Needs = Callable[[str], bool]


def _is_not_answers(path: str) -> bool:
    return path != ANSWERS_FILE


def _renames(answers: dict[str, Given]) -> dict[str, str]:
    roles = answers["roles"].value if "roles" in answers else None
    renames = {}
    for role in roles if isinstance(roles, list) else ():
        if isinstance(role, dict) and "rename" in role:
            renames[str(role.get("name"))] = str(role["rename"])
    return renames


class Template:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.engine = Engine(source.folder)
        name = next((name for name in ("copier.yml", "copier.yaml") if (source.folder / name).exists()), None)
        if name is None:
            raise OcrewError("this is not a template: it has no copier.yml", source.location)
        text = decode(self.engine.read(name))
        # Several documents and !include are Copier's to read; our own settings are in the last document.
        self.is_plain = not re.search(r"^!include|\n---", text, re.MULTILINE)
        config = parse_yaml(
            text if self.is_plain else text.rpartition("\n---")[2], f"{source.location}/{name}"
        )
        if not isinstance(config.value, dict):
            raise config.error("expected Copier's settings and questions")
        self.config: dict[str, Any] = config.value
        self.kinds: dict[str, Kind] = {}
        self.recent: dict[str, tuple[str, Rendered]] = {}

    def render(
        self,
        given: dict[str, Given],
        last: dict[str, Given],
        folder_name: str,
        needs: Needs = _is_not_answers,
    ) -> Render:
        """Files that the caller does not need are left out."""
        render = None
        with suppress(BeyondSubset):
            render = self.render_directly(given, last, folder_name, needs) if self.is_plain else None
        if render is None:
            from ocrew_sync.rendering.stock_copier import render_with_copier

            self.is_plain = False
            render = render_with_copier(self.source, given, last, folder_name, self.kind_of)
            render = render._replace(files={path: file for path, file in render.files.items() if needs(path)})
        if self.source.location != BUILTIN:
            refuse_broken_rules(render, self.source.location)
        refuse_broken_settings(render, last | given)
        return render._replace(former_names=_renames(last))

    def faults(self, name: str, entries: list[Any], render: Render) -> dict[int, str]:
        """What is wrong with each entry of a list, by its position, beside the render's other answers."""
        if not self.is_plain:
            return {}
        variables = Variables()
        for variable, value in {**render.computed, name: entries}.items():
            variables.set(variable, value)
        faults = {}
        for problem in self.questions[name].problems(variables):
            if numbered := ENTRY_NUMBER.match(problem):
                faults[int(numbered[1]) - 1] = problem[numbered.end() :].strip()
        return faults

    def kind_of(self, path: str) -> Kind:
        if path not in self.kinds:
            managed = is_listed(path, self.config.get("_ocrew_managed", ()))
            seeded = is_listed(path, self.config.get("_skip_if_exists", ()))
            self.kinds[path] = "managed" if managed else "seeded" if seeded else "merged"
        return self.kinds[path]

    @cached_property
    def questions(self) -> dict[str, Question]:
        settings = [key for key in self.config if key.startswith("_")]
        if "_subdirectory" not in settings or not all(map(KNOWN_SETTINGS.fullmatch, settings)):
            raise BeyondSubset
        if any(
            map(INTRICATE_PATTERN.search, [self.config["_subdirectory"], *self.config.get("_exclude", ())])
        ):
            raise BeyondSubset
        return {
            key: Question(key, details, self.engine) for key, details in self.config.items() if key[0] != "_"
        }

    @cached_property
    def sources(self) -> tuple[dict[str, Rendered], dict[str, bool]]:
        """The files that are copied as they are, and those that Jinja makes, with their run bits."""
        subdirectory, excluded = self.config["_subdirectory"].strip("/"), self.config.get("_exclude", ())
        if not (self.source.folder / subdirectory).resolve().is_relative_to(self.engine.folder):
            raise OcrewError("_subdirectory leads out of the template", self.source.location)
        copied, templated = {}, {}
        for path, entry in walk(self.source.folder / subdirectory):
            executable = bool(entry.stat().st_mode & 0o100)
            if entry.is_symlink():
                raise BeyondSubset
            if is_listed(path.removesuffix(SUFFIX), excluded):
                continue
            if path.endswith(SUFFIX) or "{" in path:
                templated[path] = executable
            else:
                copied[path] = Rendered(read_bytes(entry.path), executable, self.kind_of(path))
        return copied, templated

    def render_directly(
        self, given: dict[str, Given], last: dict[str, Given], folder_name: str, needs: Needs
    ) -> Render:
        refuse_unknown(
            given, [name for name, q in self.questions.items() if q.details.get("when") is not False]
        )
        variables = Variables()
        variables.set("_folder_name", folder_name)
        variables.set("_copier_conf", {"answers_file": ANSWERS_FILE})
        answers = {
            name: variables.values[name]
            for name, question in self.questions.items()
            if question.answer(variables, given.get(name), last.get(name))
        }
        origin = {"_commit": self.source.commit, "_src_path": self.source.location}
        variables.set("_copier_answers", {name: value for name, value in origin.items() if value} | answers)

        copied, templated = self.sources
        files = {path: file for path, file in copied.items() if needs(path)}
        for source, executable in templated.items():
            name = f"{self.config['_subdirectory']}/{source}"
            for path in self.paths(source.removesuffix(SUFFIX), variables):
                if "" in path.split("/") or not needs(path):
                    continue
                if path in files:
                    raise OcrewError("the template has this file, so house_files cannot name it", path)
                if not source.endswith(SUFFIX):
                    files[path] = Rendered(self.engine.read(name), executable, self.kind_of(path))
                    continue
                text = self.engine.render(name, variables, path)
                if path not in self.recent or self.recent[path][0] != text:
                    self.recent[path] = text, Rendered(text.encode(), executable, self.kind_of(path))
                files[path] = self.recent[path][1]
        return Render(answers, files, variables.values)

    def paths(self, source: str, variables: Variables) -> Iterator[str]:
        """Each path that a source file makes. While one is being yielded, its loop variable is set."""
        loop = YIELD.search(source)
        if loop is None:
            yield self.engine.render_text(source, source, variables)
            return
        name, items, inside = loop.groups()
        rest = source[: loop.start()] + inside + source[loop.end() :]
        if "yield" in rest or name in self.questions:
            raise BeyondSubset
        listing = f"{{% for item in {items} %}}{{{{ item | to_json }}}}\n{{% endfor %}}"
        for item in self.engine.render_text(source, listing, variables).splitlines():
            variables.set(name, json.loads(item), item)
            yield self.engine.render_text(rest, rest, variables)
        variables.values.pop(name, None)
        variables.keys.pop(name, None)
