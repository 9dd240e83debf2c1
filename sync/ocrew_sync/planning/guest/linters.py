"""Ask the linters and formatters that a repository has set up to pass over the crew's files."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, value_at
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import EXPORT, NAMED, Wish, appended, as_pattern, block, with_lines
from ocrew_sync.planning.guest.lists import Style, extended, indent_unit, with_json_items
from ocrew_sync.planning.guest.paths import CrewPaths

SCRIPTS = ("js", "mjs", "cjs", "ts", "mts", "cts")
DATA = ("json", "jsonc", "json5", "yaml", "yml", "toml")
PRETTIER_FILES = (
    ".prettierignore",
    ".prettierrc",
    *(f".prettierrc.{suffix}" for suffix in DATA + SCRIPTS),
    *(f"prettier.config.{suffix}" for suffix in SCRIPTS),
    ".oxfmtrc.json",
)
MARKDOWNLINT_FILES = (
    ".markdownlintignore",
    ".markdownlintrc",
    *(f".markdownlint.{suffix}" for suffix in DATA),
)
PLUGIN = ".opencode/plugins/ocrew.js"


def prettier(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    if _first_of(draft, PRETTIER_FILES) or _uses(draft, "prettier") or _uses(draft, "oxfmt"):
        lines = map(as_pattern, paths.ending_in(".md", ".json", ".jsonc", ".yml", ".js"))
        yield with_lines(draft, "Prettier", ".prettierignore", lines)


def eslint(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    """The configuration is code of any shape, so it is wrapped and not edited."""
    file = _first_of(draft, (f"eslint.config.{suffix}" for suffix in SCRIPTS))
    if file is None:
        return
    text = draft.text(file) or ""
    if export := re.search(rf"^{EXPORT}(?!function|async)", text, re.MULTILINE):
        text = text[: export.start()] + NAMED + text[export.end() :]
        yield Wish("ESLint", file, text)
        statement = f"{EXPORT}Promise.resolve(linted)"
    elif re.search(r"^module\.exports\s*=(?!\s*(function|async))", text, re.MULTILINE):
        statement = "module.exports = Promise.resolve(module.exports)"
    else:
        yield Wish("ESLint", file, None)
        return
    # No wording of these lines would suit every style, so the file passes over itself too.
    lines = [
        "// prettier-ignore",
        f"{statement}.then((own) => [own, {{ ignores: [",
        *(f"  {Style().quoted(path)}," for path in [*_as_globs(paths.touched), file]),
        "] }].flat())",
    ]
    if re.search(r";$", text, re.MULTILINE):
        lines[-1] += ";"
    yield Wish("ESLint", file, appended(text, block(lines, "//")))


def biome(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    """Left to itself, Biome would format the agents' headers as prose, and so wipe out their rules."""
    file = _first_of(draft, ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc"))
    if file is None:
        return
    config = _read(draft, file)
    ignored = [path.rstrip("/") for path in paths.ending_in(".md", ".json", ".jsonc", ".yml", ".js")]
    width = value_at(config.value, ("json", "formatter", "lineWidth"))
    width = width or value_at(config.value, ("formatter", "lineWidth"))
    style = Style(width) if isinstance(width, int) else Style()
    package = draft.text("package.json") or ""
    if "/schemas/1." in config.text or re.search(r'"@biomejs/biome":\s*"[~^]?1\.', package):
        yield Wish("Biome", file, with_json_items(config, ("files", "ignore"), ignored, style))
        return
    includes = [f"!{path}" for path in ignored]
    if value_at(config.value, ("files", "includes")) is None:
        includes.insert(0, "**")
    yield Wish("Biome", file, with_json_items(config, ("files", "includes"), includes, style))


def knip(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    """It reports the plugin as a file that nothing uses, unless `project` says where to look."""
    if file := _first_of(draft, ("knip.json", "knip.jsonc", ".knip.json", ".knip.jsonc")):
        config = _read(draft, file)
        keys = ["workspaces", "."] if value_at(config.value, ("workspaces", ".")) else []
        if _looks_everywhere(value_at(config.value, (*keys, "project"))):
            yield Wish("knip", file, with_json_items(config, (*keys, "ignore"), [PLUGIN], Style()))
    elif file := _first_of(draft, ("knip.ts", "knip.js", "knip.config.ts", "knip.config.js")):
        text = draft.text(file) or ""
        project = re.search(r"project:\s*(\[[^\]]*\]|.*)", text)
        if _looks_everywhere(project and project[1]):
            yield Wish("knip", file, _with_script_item(text, "ignore", PLUGIN))
    elif _uses(draft, "knip"):
        package = _read(draft, "package.json")
        if value_at(package.value, ("knip",)) is None:
            yield Wish("knip", ".knip.json", f'{{\n  "ignore": ["{PLUGIN}"]\n}}\n')
        elif _looks_everywhere(value_at(package.value, ("knip", "project"))):
            yield Wish(
                "knip", "package.json", with_json_items(package, ("knip", "ignore"), [PLUGIN], Style(0))
            )


def markdownlint(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    """It has two command lines, and neither reads the other's list."""
    ignored = paths.ending_in(".md")
    second = _first_of(draft, (".markdownlint-cli2.jsonc", ".markdownlint-cli2.yaml"))
    if second:
        yield _with_ignores(draft, "markdownlint-cli2", second, "ignores", _as_globs(ignored))
    elif script := _first_of(draft, (".markdownlint-cli2.cjs", ".markdownlint-cli2.mjs")):
        yield Wish("markdownlint-cli2", script, None)
    elif _uses(draft, "markdownlint-cli2") or (
        _first_of(draft, MARKDOWNLINT_FILES[1:]) and not _uses(draft, "markdownlint-cli")
    ):
        lines = [f"  - {Style().quoted(path)}" for path in _as_globs(ignored)]
        yield Wish("markdownlint-cli2", ".markdownlint-cli2.yaml", block(["ignores:", *lines]))
    if _first_of(draft, MARKDOWNLINT_FILES) or _uses(draft, "markdownlint-cli"):
        yield with_lines(draft, "markdownlint", ".markdownlintignore", map(as_pattern, ignored))


def cspell(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    names = ("cspell.json", ".cspell.json", "cspell.config.json", "cspell.config.yaml", "cspell.yaml")
    if file := _first_of(draft, names):
        yield _with_ignores(draft, "CSpell", file, "ignorePaths", _as_globs(paths.touched))
        # The other tools' files now have these words.
        yield _with_ignores(draft, "CSpell", file, "ignoreWords", ["ocrew", "opencode", "forgejo"])


def dprint_and_deno(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    if file := _first_of(draft, ("dprint.json", ".dprint.json", "dprint.jsonc")):
        yield _with_ignores(draft, "dprint", file, "excludes", _as_globs(paths.touched))
    if file := _first_of(draft, ("deno.json", "deno.jsonc")):
        yield _with_ignores(draft, "Deno", file, "exclude", paths.touched)


def pre_commit(draft: Draft, paths: CrewPaths) -> Iterator[Wish]:
    """One pattern keeps every hook off: large files, ends of files, spelling and the rest."""
    file = ".pre-commit-config.yaml"
    if draft.read(file) is None:
        return
    config = _read(draft, file)
    patterns = [f"|^{re.escape(path)}{'' if path.endswith('/') else '$'}" for path in paths.touched]
    entry = config.find(["exclude"])
    if entry is None:
        lines = ["exclude: |", f"  (?x){patterns[0][1:]}", *(f"  {pattern}" for pattern in patterns[1:])]
        yield Wish("pre-commit", file, appended(config.text, block(lines)))
        return
    written = config.source_of(entry.node).rstrip()
    if written.startswith(("|", ">")) and "(?x)" in written:
        indent = indent_unit(written)
        written_now = written + "".join(f"\n{indent}{pattern}" for pattern in patterns)
    else:
        pattern = (str(entry.node.value or "") + "".join(patterns)).removeprefix("|")
        written_now = "'" + pattern.replace("'", "''") + "'"
    start = entry.node.start
    yield Wish("pre-commit", file, config.text[:start] + written_now + config.text[start + len(written) :])


def _looks_everywhere(patterns: object) -> bool:
    return patterns is None or bool(re.search(r"""(^|["'])(\./)?\*\*""", str(patterns)))


def _with_ignores(draft: Draft, tool: str, file: str, key: str, items: Sequence[str]) -> Wish:
    return Wish(tool, file, with_json_items(_read(draft, file), [key], items, Style()))


def _with_script_item(text: str, key: str, item: str) -> str | None:
    """Add to a list at the top of the object that a script exports."""
    quote = "'" if text.count("'") > text.count('"') else '"'
    style, unit = Style(quote=quote, trailing_comma=True), indent_unit(text)
    if found := re.search(rf"^{unit}{key}: \[", text, re.MULTILINE):
        return extended(text, found.end() - 1, [item], style)
    if found := re.search(
        r"^(export default|module\.exports =|const \w*[cC]onfig\b).*\{\n", text, re.MULTILINE
    ):
        return f"{text[: found.end()]}{unit}{key}: [{style.quoted(item)}],\n{text[found.end() :]}"
    return None


def _read(draft: Draft, file: str) -> Document:
    parse = parse_yaml if file.endswith(".yaml") else parse_jsonc
    return parse(draft.text(file) or "", file)


def _as_globs(paths: Iterable[str]) -> list[str]:
    return [f"{path}**" if path.endswith("/") else path for path in paths]


def _first_of(draft: Draft, files: Iterable[str]) -> str | None:
    return next((file for file in files if draft.files.look(file) is not None), None)


def _uses(draft: Draft, package: str) -> bool:
    """As a dependency, or as a command in a script."""
    return bool(re.search(rf'[" ]{package}[" @]', draft.text("package.json") or ""))
