"""Render a Copier template directly, which is hundreds of times quicker than Copier for a fleet."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, read_bytes
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.rendering.answers import ENTRY_NUMBER, Given
from ocrew_sync.rendering.engine import Engine, Variables
from ocrew_sync.rendering.errors import NeedsCopier
from ocrew_sync.rendering.files import Kind, Render, Rendered, is_executable, is_listed, walk
from ocrew_sync.rendering.questions import Question, from_json, refuse_unknown
from ocrew_sync.rendering.soundness import refuse_broken_rules, refuse_broken_settings
from ocrew_sync.rendering.source import BUILTIN, Source

SUFFIX = ".jinja"
KNOWN_SETTINGS = re.compile(
    r"_(min_copier_version|subdirectory|exclude|skip_if_exists|ocrew_\w+|message_\w+)"
)
# Jinja, negation and `**` in a pattern are beyond `is_listed`.
PATTERN_FOR_COPIER = re.compile(r"[{!]|\*\*")
YIELD = re.compile(r"\{%-?\s*yield\s+(\w+)\s+from\s+(.+?)\s*-?%\}(.*?)\{%-?\s*endyield\s*-?%\}")

# Says whether the caller needs the file at a path.
Needs = Callable[[str], bool]


class SourceFiles(NamedTuple):
    """The template's files by path. `templated` says for each of its files whether it is executable."""

    copied: dict[str, Rendered]
    templated: dict[str, bool]


def _is_not_answers(path: str) -> bool:
    return path != ANSWERS_FILE


def _renames(answers: dict[str, Given]) -> dict[str, str]:
    """The name that these answers give each renamed role, by the role's id."""
    if "roles" not in answers or not isinstance(answers["roles"].value, list):
        return {}
    renames = {}
    for role in answers["roles"].value:
        if isinstance(role, dict) and "rename" in role:
            renames[str(role.get("name"))] = str(role["rename"])
    return renames


class Template:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.engine = Engine(source)
        name = "copier.yml" if self.engine.read("copier.yml") is not None else "copier.yaml"
        data = self.engine.read(name)
        if data is None:
            raise OcrewError("this is not a template: it has no copier.yml", source.location)
        text = decode(data)
        # Only Copier can render a template whose configuration has several documents or an !include.
        # ocrew's own settings are then in the last document.
        self.is_direct = not (text.startswith("!include") or "\n!include" in text or "\n---" in text)
        self.config = self.engine.read_config(name, text.rpartition("\n---")[2])
        # Projects that get the same content share one object, so that it is decoded and hashed once.
        self.shared_file = lru_cache(maxsize=512)(self.as_file)

    def render(
        self,
        given: dict[str, Given],
        last: dict[str, Given],
        folder_name: str,
        needs: Needs = _is_not_answers,
    ) -> Render:
        """Files that the caller does not need are left out."""
        render = None
        if self.is_direct:
            with suppress(NeedsCopier):
                render = self.render_directly(given, last, folder_name, needs)
        if render is None:
            # Copier is slow to import, and few templates need it.
            from ocrew_sync.rendering.stock_copier import render_with_copier

            self.is_direct = False
            render = render_with_copier(self.source, given, last, folder_name, self.kind_of)
            render = render._replace(files={path: file for path, file in render.files.items() if needs(path)})
        if self.source.location != BUILTIN:
            refuse_broken_rules(render, self.source.location)
        refuse_broken_settings(render, last | given)
        return render._replace(former_names=_renames(last))

    def crew(self) -> dict[str, Any]:
        """The roles, rules and stacks as the template's files read them, which depend on no answer."""
        return dict(json.loads(self.questions["crew"].field("default", Variables())))

    def faults(self, name: str, entries: list[Any], render: Render) -> dict[int, str]:
        """What is wrong with each entry of a list, by its position, beside the render's other answers."""
        if not self.is_direct:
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
        if is_listed(path, self.config.get("_ocrew_managed", ())):
            return "managed"
        if is_listed(path, self.config.get("_skip_if_exists", ())):
            return "seeded"
        return "merged"

    def as_file(self, path: str, data: bytes, executable: bool) -> Rendered:
        return Rendered(data, executable, self.kind_of(path))

    @cached_property
    def questions(self) -> dict[str, Question]:
        settings = [key for key in self.config if key.startswith("_")]
        if "_subdirectory" not in settings or not all(map(KNOWN_SETTINGS.fullmatch, settings)):
            raise NeedsCopier
        patterns = [self.config["_subdirectory"], *self.config.get("_exclude", ())]
        if any(map(PATTERN_FOR_COPIER.search, patterns)):
            raise NeedsCopier
        names = [key for key in self.config if key not in settings]
        return {name: Question(name, self.config[name], self.engine) for name in names}

    @cached_property
    def source_files(self) -> SourceFiles:
        top = self.source.folder / self.config["_subdirectory"].strip("/")
        if not top.resolve().is_relative_to(self.source.folder.resolve()):
            raise OcrewError("_subdirectory leads out of the template", self.source.location)
        found = SourceFiles({}, {})
        for path, entry in walk(top):
            if entry.is_symlink():
                raise NeedsCopier
            if is_listed(path.removesuffix(SUFFIX), self.config.get("_exclude", ())):
                continue
            if path.endswith(SUFFIX) or "{" in path:
                found.templated[path] = is_executable(entry)
            else:
                data = read_bytes(entry.path)
                found.copied[path] = Rendered(data, is_executable(entry), self.kind_of(path))
        return found

    def render_directly(
        self, given: dict[str, Given], last: dict[str, Given], folder_name: str, needs: Needs
    ) -> Render:
        refuse_unknown(given, [name for name, question in self.questions.items() if not question.is_computed])
        variables = Variables()
        variables.set("_folder_name", folder_name)
        variables.set("_copier_conf", {"answers_file": ANSWERS_FILE})
        answers = {}
        excused: list[str] = []
        for name, question in self.questions.items():
            if question.answer(variables, given.get(name), last.get(name), excused):
                answers[name] = variables.values[name]
        origin = {"_commit": self.source.commit, "_src_path": self.source.location}
        known_origin = {name: value for name, value in origin.items() if value}
        variables.set("_copier_answers", known_origin | answers)
        return Render(answers, self.render_files(variables, needs), variables.values, excused=tuple(excused))

    def render_files(self, variables: Variables, needs: Needs) -> dict[str, Rendered]:
        files = {path: file for path, file in self.source_files.copied.items() if needs(path)}
        for source, executable in self.source_files.templated.items():
            name = f"{self.config['_subdirectory']}/{source}"
            for path in self.paths(source.removesuffix(SUFFIX), variables):
                # As in Copier, a path with an empty part means that the file is left out.
                if "" in path.split("/") or not needs(path):
                    continue
                if path in files:
                    raise OcrewError("the template has this file, so house_files cannot name it", path)
                if source.endswith(SUFFIX):
                    data = self.engine.render(name, variables, path)
                else:
                    data = self.engine.read(name) or b""
                files[path] = self.shared_file(path, data, executable)
        return files

    def paths(self, source: str, variables: Variables) -> Iterator[str]:
        """Each path that a source file makes: one, or with Copier's `yield` tag one for each item of a list.

        The tag's variable is set to the item until the next path is asked for.
        """
        loop = YIELD.search(source)
        if loop is None:
            yield self.engine.render_text(source, source, variables)
            return
        name, items, inside = loop.groups()
        path = source[: loop.start()] + inside + source[loop.end() :]
        if "yield" in path or name in self.questions:
            raise NeedsCopier
        listing = f"{{% for item in {items} %}}{{{{ item | to_json }}}}\n{{% endfor %}}"
        for item in self.engine.render_text(source, listing, variables).splitlines():
            variables.set(name, from_json(item), item)
            yield self.engine.render_text(path, path, variables)
        variables.unset(name)
