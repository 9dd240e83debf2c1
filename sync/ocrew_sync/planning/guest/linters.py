"""Ask the linters and formatters that a repository has set up to pass over the crew's files."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, value_at
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import EXPORT, NAMED, NewText, appended, as_pattern, block, with_lines
from ocrew_sync.planning.guest.lists import Style, extended, indent_unit, with_json_items
from ocrew_sync.planning.guest.paths import CrewPaths

SCRIPTS = ("js", "mjs", "cjs", "ts", "mts", "cts")
DATA = ("json", "jsonc", "json5", "yaml", "yml", "toml")
FORMATTED_SUFFIXES = (".md", ".json", ".jsonc", ".yml", ".js")
ESLINT_LIST = ".then((own) => [own, { ignores: [\n"
PLUGIN = ".opencode/plugins/ocrew.js"
EXPORTED_OBJECT = re.compile(r"^(export default|module\.exports =|const \w*[cC]onfig\b).*\{\n", re.MULTILINE)


def _with_suffixes(stem: str, suffixes: Iterable[str]) -> list[str]:
    return [f"{stem}.{suffix}" for suffix in suffixes]


PRETTIER_FILES = [
    ".prettierignore",
    ".prettierrc",
    *_with_suffixes(".prettierrc", DATA + SCRIPTS),
    *_with_suffixes("prettier.config", SCRIPTS),
    ".oxfmtrc.json",
]
MARKDOWNLINT_CONFIGS = [".markdownlintrc", *_with_suffixes(".markdownlint", DATA)]
MARKDOWNLINT_FILES = [".markdownlintignore", *MARKDOWNLINT_CONFIGS]


def prettier(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    if _first_of(draft, PRETTIER_FILES) or _uses(draft, "prettier") or _uses(draft, "oxfmt"):
        lines = map(as_pattern, paths.ending_in(*FORMATTED_SUFFIXES))
        yield with_lines(draft, "Prettier", ".prettierignore", lines)


def eslint(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """The configuration is code of any shape, so it is wrapped and not edited."""
    file = _first_of(draft, _with_suffixes("eslint.config", SCRIPTS))
    if file is None:
        return
    text = draft.text(file) or ""
    ignored = "".join(f"  {Style().quoted(path)},\n" for path in _as_globs(paths.touched))
    if ESLINT_LIST in text:
        # It is wrapped already, for another project in the same repository.
        yield NewText("ESLint", file, text.replace(ESLINT_LIST, ESLINT_LIST + ignored))
        return
    if export := re.search(rf"^{EXPORT}(?!function|async)", text, re.MULTILINE):
        text = text[: export.start()] + NAMED + text[export.end() :]
        yield NewText("ESLint", file, text)
        statement = f"{EXPORT}Promise.resolve(linted)"
    elif re.search(r"^module\.exports\s*=(?!\s*(function|async))", text, re.MULTILINE):
        statement = "module.exports = Promise.resolve(module.exports)"
    else:
        yield NewText("ESLint", file, None)
        return
    # These lines would break some project's lint rules, so the configuration file is ignored too.
    wrapper = f"{statement}{ESLINT_LIST}{ignored}  {Style().quoted(file)},\n] }}].flat())"
    if re.search(r";$", text, re.MULTILINE):
        wrapper += ";"
    yield NewText("ESLint", file, appended(text, block(["// prettier-ignore", wrapper], "//")))


def biome(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """Left to itself, Biome would format the agents' headers as prose, and so wipe out their rules."""
    file = _first_of(draft, ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc"))
    if file is None:
        return
    config = _read(draft, file)
    ignored = [path.rstrip("/") for path in paths.ending_in(*FORMATTED_SUFFIXES)]
    style = _biome_style(config)
    if _is_biome_1(draft, config):
        yield NewText("Biome", file, with_json_items(config, ("files", "ignore"), ignored, style))
        return
    includes = [f"!{path}" for path in ignored]
    if value_at(config.value, ("files", "includes")) is None:
        includes.insert(0, "**")
    yield NewText("Biome", file, with_json_items(config, ("files", "includes"), includes, style))


def _biome_style(config: Document) -> Style:
    width = value_at(config.value, ("json", "formatter", "lineWidth"))
    width = width or value_at(config.value, ("formatter", "lineWidth"))
    if isinstance(width, int):
        return Style(width)
    return Style()


def _is_biome_1(draft: Draft, config: Document) -> bool:
    package = draft.text("package.json") or ""
    return "/schemas/1." in config.text or bool(re.search(r'"@biomejs/biome":\s*"[~^]?1\.', package))


def knip(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """It reports the plugin as a file that nothing uses, unless `project` says where to look."""
    if file := _first_of(draft, ("knip.json", "knip.jsonc", ".knip.json", ".knip.jsonc")):
        yield from _knip_in_json(draft, file)
    elif file := _first_of(draft, ("knip.ts", "knip.js", "knip.config.ts", "knip.config.js")):
        yield from _knip_in_script(draft, file)
    elif _uses(draft, "knip"):
        yield from _knip_in_package(draft)


def _knip_in_json(draft: Draft, file: str) -> Iterator[NewText]:
    config = _read(draft, file)
    keys = ["workspaces", "."]
    if not value_at(config.value, keys):
        keys = []
    if _looks_everywhere(value_at(config.value, (*keys, "project"))):
        yield NewText("knip", file, with_json_items(config, (*keys, "ignore"), [PLUGIN], Style()))


def _knip_in_script(draft: Draft, file: str) -> Iterator[NewText]:
    text = draft.text(file) or ""
    project = re.search(r"project:\s*(\[[^\]]*\]|.*)", text)
    if project is None or _looks_everywhere(project[1]):
        yield NewText("knip", file, _with_script_item(text, "ignore", PLUGIN))


def _knip_in_package(draft: Draft) -> Iterator[NewText]:
    package = _read(draft, "package.json")
    if value_at(package.value, ("knip",)) is None:
        yield NewText("knip", ".knip.json", f'{{\n  "ignore": ["{PLUGIN}"]\n}}\n')
    elif _looks_everywhere(value_at(package.value, ("knip", "project"))):
        text = with_json_items(package, ("knip", "ignore"), [PLUGIN], Style(0))
        yield NewText("knip", "package.json", text)


def markdownlint(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """There are two programs, markdownlint-cli and markdownlint-cli2, and neither reads the other's list."""
    ignored = paths.ending_in(".md")
    if config := _first_of(draft, (".markdownlint-cli2.jsonc", ".markdownlint-cli2.yaml")):
        yield _with_ignores(draft, "markdownlint-cli2", config, "ignores", _as_globs(ignored))
    elif script := _first_of(draft, (".markdownlint-cli2.cjs", ".markdownlint-cli2.mjs")):
        yield NewText("markdownlint-cli2", script, None)
    elif _may_use_markdownlint_cli2(draft):
        lines = [f"  - {Style().quoted(path)}" for path in _as_globs(ignored)]
        yield NewText("markdownlint-cli2", ".markdownlint-cli2.yaml", block(["ignores:", *lines]))
    if _first_of(draft, MARKDOWNLINT_FILES) or _uses(draft, "markdownlint-cli"):
        yield with_lines(draft, "markdownlint", ".markdownlintignore", map(as_pattern, ignored))


def _may_use_markdownlint_cli2(draft: Draft) -> bool:
    """Both programs read the same rules, so those alone do not tell which one runs."""
    if _uses(draft, "markdownlint-cli2"):
        return True
    return _first_of(draft, MARKDOWNLINT_CONFIGS) is not None and not _uses(draft, "markdownlint-cli")


def cspell(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    names = ("cspell.json", ".cspell.json", "cspell.config.json", "cspell.config.yaml", "cspell.yaml")
    if file := _first_of(draft, names):
        yield _with_ignores(draft, "CSpell", file, "ignorePaths", _as_globs(paths.touched))
        # The edits for the other tools put these words in files that CSpell checks.
        yield _with_ignores(draft, "CSpell", file, "ignoreWords", ["ocrew", "opencode", "forgejo"])


def dprint_and_deno(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    if file := _first_of(draft, ("dprint.json", ".dprint.json", "dprint.jsonc")):
        yield _with_ignores(draft, "dprint", file, "excludes", _as_globs(paths.touched))
    if file := _first_of(draft, ("deno.json", "deno.jsonc")):
        yield _with_ignores(draft, "Deno", file, "exclude", paths.touched)


def pre_commit(draft: Draft, paths: CrewPaths) -> Iterator[NewText]:
    """One pattern keeps every hook off: large files, ends of files, spelling and the rest."""
    file = ".pre-commit-config.yaml"
    if draft.read(file) is None:
        return
    config = _read(draft, file)
    first, *others = map(_as_regex, paths.touched)
    entry = config.find(["exclude"])
    if entry is None:
        lines = ["exclude: |", f"  (?x){first}"]
        lines += [f"  |{pattern}" for pattern in others]
        yield NewText("pre-commit", file, appended(config.text, block(lines)))
        return
    alternatives = [f"|{pattern}" for pattern in (first, *others)]
    old = config.source_of(entry.node).rstrip()
    if old.startswith(("|", ">")) and "(?x)" in old:
        indent = indent_unit(old)
        new = old + "".join(f"\n{indent}{alternative}" for alternative in alternatives)
    elif old and old == entry.node.value and " " not in "".join(alternatives):
        new = old + "".join(alternatives)  # It has no quotes, and needs none.
    else:
        pattern = str(entry.node.value or "") + "".join(alternatives)
        new = "'" + pattern.removeprefix("|").replace("'", "''") + "'"
    start = entry.node.start
    yield NewText("pre-commit", file, config.text[:start] + new + config.text[start + len(old) :])


def _as_regex(path: str) -> str:
    """Matches the file, or everything in the folder."""
    if path.endswith("/"):
        return f"^{re.escape(path)}"
    return f"^{re.escape(path)}$"


def _looks_everywhere(patterns: object) -> bool:
    """Whether knip's `project` is missing, or has a pattern that starts with `**`."""
    return patterns is None or bool(re.search(r"""(^|["'])(\./)?\*\*""", str(patterns)))


def _with_ignores(draft: Draft, tool: str, file: str, key: str, items: Sequence[str]) -> NewText:
    return NewText(tool, file, with_json_items(_read(draft, file), [key], items, Style()))


def _with_script_item(text: str, key: str, item: str) -> str | None:
    """Add to a list at the top of the object that a script exports."""
    quote = "'" if text.count("'") > text.count('"') else '"'
    style, unit = Style(quote=quote, trailing_comma=True), indent_unit(text)
    if found := re.search(rf"^{unit}{key}: \[", text, re.MULTILINE):
        return extended(text, found.end() - 1, [item], style)
    if found := EXPORTED_OBJECT.search(text):
        return f"{text[: found.end()]}{unit}{key}: [{style.quoted(item)}],\n{text[found.end() :]}"
    return None


def _read(draft: Draft, file: str) -> Document:
    text = draft.text(file) or ""
    if file.endswith(".yaml"):
        return parse_yaml(text, file)
    return parse_jsonc(text, file)


def _as_globs(paths: Iterable[str]) -> list[str]:
    return [re.sub(r"/$", "/**", path) for path in paths]


def _first_of(draft: Draft, files: Iterable[str]) -> str | None:
    for file in files:
        if draft.files.look(file) is not None:
            return file
    return None


def _uses(draft: Draft, package: str) -> bool:
    """As a dependency, or as a command in a script."""
    return bool(re.search(rf'[" ]{package}[" @]', draft.text("package.json") or ""))
