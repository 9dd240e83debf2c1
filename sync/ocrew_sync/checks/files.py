"""Files that OpenCode does not read as their author meant."""

import json
import os
import re
from collections.abc import Iterator

from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Fix, edit_header
from ocrew_sync.checks.project import Project
from ocrew_sync.documents.frontmatter import UNQUOTED_WITH_COLON, split_frontmatter
from ocrew_sync.documents.nodes import Document, Node, ParseError
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.permissions.sources import TAB_INDENT, Source, header_of

AGENT_KEY = r"(?:description|mode|model|permissions?|tools)[ \t]*:"
LATE_HEADER = re.compile(rf"(?:.*\n){{0,20}}?[ \t]*-{{3,}}.*\n(?:.*\n){{0,8}}?{AGENT_KEY}|\s*+{AGENT_KEY}")
LEAD_IN = re.compile(r"(?:\s++|<!--(?>.*?-->))++(?=---)", re.DOTALL)
STAR_KEY = re.compile(r"^([ \t]*+)(\*[^\n\"]*?)(?=:(?:[ \t]|$))", re.MULTILINE)
NOT_AN_AGENT = re.compile(r"readme|index|changelog|license|contributing|agents|notes|todo", re.IGNORECASE)
FILE_REFERENCE = re.compile(r"^(?![ \t]*+//).*?\{file:([^}\n]{1,1000}+)\}", re.MULTILINE)


def check_files(project: Project) -> Iterator[Finding]:
    for source in project.sources.files:
        if source.error and source.unreadable:
            place = source.path, source.error.line
            yield found(
                "unreadable", place, f"Not checked: {source.error.cause}.", "Mend or remove the file."
            )
        elif source.kind == "config":
            yield from _check_config(source)
        elif source.own and header_of(source.text) is None:
            yield from _check_plain_file(project, source)
        elif source.own:
            yield from _check_header(project, source)
    yield from _check_twins(project)


def _check_config(source: Source) -> Iterator[Finding]:
    document, effect = source.document, "OpenCode 1 does not start, and OpenCode 2 runs without this file."
    if source.error:
        place = source.path, source.error.line
        yield found("invalid-json", place, f"{_sentence(source.error.cause)} {effect}", "Mend the JSON.")
    elif document and document.root.start < len(document.text) and not isinstance(document.value, dict):
        yield found("invalid-json", (source.path, 1), f"The file holds no object. {effect}", "Write `{...}`.")
    elif document and source.own:
        yield from _repeated_keys(document, document.root)
        for reference in FILE_REFERENCE.finditer(source.text) if "{file:" in source.text else ():
            name = reference[1]
            # A file outside the project is each person's own.
            if not name.startswith(("~", "/", "{env:")) and not os.path.exists(source.path.parent / name):
                yield found(
                    "missing-file",
                    (source.path, document.line_at(reference.start(1))),
                    f"{name} does not exist. OpenCode 1 does not start, and OpenCode 2 reads empty text.",
                    "Add the file or mend the path, which counts from this config's folder.",
                )


def _repeated_keys(document: Document, node: Node) -> Iterator[Finding]:
    first: dict[str, int] = {}
    for index, entry in enumerate(node.entries):
        earlier = node.entries[first.setdefault(entry.key, index)]
        if entry.key and earlier is not entry:
            yield found(
                "duplicate-key",
                (document.file, document.line_at(entry.start)),
                f"`{entry.key}` is also on line {document.line_at(earlier.start)}. "
                "OpenCode takes this value, at that place in the order.",
                "Keep one of them.",
                "note" if earlier.node.value == entry.node.value else "warning",
            )
        yield from _repeated_keys(document, entry.node)


def _check_plain_file(project: Project, source: Source) -> Iterator[Finding]:
    access, place = project.access_without_rules(), (source.path, 1)
    effect = f"OpenCode takes the whole file as the prompt, and loads the agent with {access}."
    if "\0" in source.text:
        yield found("frontmatter-ignored", place, f"The file is not UTF-8. {effect}", "Save it as UTF-8.")
    elif LATE_HEADER.match(source.text[:20_000]):
        message = f"The file does not start with a line of just `---`. {effect}"
        yield found("frontmatter-ignored", place, message, "Start it with `---`.", fix=_header_to_top(source))
    elif not any(one.name == source.name and one.source is not source for _, one in project.definitions()):
        yield found(
            "no-frontmatter",
            place,
            f"OpenCode loads this file as the agent `{source.name}`, with {access}.",
            "Give it frontmatter with rules, or move it out of the agents folder.",
            "warning" if NOT_AN_AGENT.fullmatch(source.path.stem) else "note",
        )


def _header_to_top(source: Source) -> Fix:
    lead = LEAD_IN.match(source.text)
    markdown = split_frontmatter(source.text[lead.end() :]) if lead else None
    if lead is None or markdown is None:
        return None
    comment = f"{lead[0].strip()}\n" if lead[0].strip() else ""
    closing = markdown.closing.removesuffix("\n") + "\n" if comment else markdown.closing
    return lambda: str(markdown._replace(closing=closing, body=comment + markdown.body))


def _check_header(project: Project, source: Source) -> Iterator[Finding]:
    header, closed = header_of(source.text) or "", split_frontmatter(source.text) is not None
    effect = f"OpenCode 1 loads the agent with {project.access_without_rules()}, and OpenCode 2 drops it."
    if tab := tab_indent(source):
        yield found(
            "tab-indent",
            (source.path, 2 + header.count("\n", 0, tab.start())),
            "A tab does not indent, so these keys leave their block. OpenCode then refuses the file or "
            "runs without its rules.",
            "Indent with spaces.",
            fix=edit_header(source, _with_spaces),
        )
    elif error := source.error:
        place, line = (source.path, error.line), (error.line or 2) - 2
        if getattr(error, "kind", "") == "duplicate":
            fix = edit_header(source, lambda text: _without_repeated_line(text, line))
            yield found("duplicate-key", place, f"{_sentence(error.cause)} {effect}", "Keep one.", fix=fix)
        else:
            remedy = "Put keys and values with `*`, `[` or `:` in quotes, and check the indentation."
            remedy = remedy if closed else "End the frontmatter with a line of just `---`, not indented."
            fix = edit_header(source, lambda text: _with_quotes(text, line)) if closed else None
            yield found("invalid-yaml", place, f"{_sentence(error.cause)} {effect}", remedy, fix=fix)
    elif source.document and source.document.value is not None and not source.value:
        if source.document.value != {}:
            message = "The frontmatter is no map of keys, so the agent has no rules of its own."
            yield found("invalid-yaml", (source.path, 2), message, "Write `key: value` lines.")
    elif not closed:
        message = "The frontmatter runs to the end of the file, so the agent has no prompt."
        yield found("frontmatter-unclosed", (source.path, 1), message, "End it with a line of just `---`.")
    elif line := _first_strict_error(header):
        yield found(
            "unquoted-colon",
            (source.path, line),
            "This value is not valid YAML. OpenCode 1 mends it when it starts, but after a reload, or in a "
            "second worktree, it loads the agent without any of its frontmatter.",
            "Put the value in quotes.",
            "warning" if "permission" in source.value or "tools" in source.value else "note",
            edit_header(source, lambda text: _with_quotes(text, line - 2)),
        )


def tab_indent(source: Source) -> re.Match[str] | None:
    """A tab inside a block of text is fine; there the header parses as it is."""
    header = header_of(source.text) if source.kind != "config" and "\t" in source.text else None
    if not header or (source.document and source.document.text.count("\t") == header.count("\t")):
        return None
    return TAB_INDENT.search(header)


def _first_strict_error(header: str) -> int:
    if any(": " in loose[2] or loose[2].endswith(":") for loose in UNQUOTED_WITH_COLON.finditer(header)):
        try:
            parse_yaml(header, "", first_line=2)
        except ParseError as error:
            return (error.line or 2) if "YAML" in error.cause else 0
    return 0


def _with_spaces(header: str) -> str:
    """With tabs and spaces mixed, the width of a tab is a guess."""
    if re.search(r"^\t* +\S|^ +\t", header, re.MULTILINE):
        return header
    return re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), header, flags=re.MULTILINE)


def _without_repeated_line(header: str, index: int) -> str:
    """Only a copy of the line above, or of a top-level line, can go without changing the order of rules."""
    lines = header.split("\n")
    earlier = lines[:index] if not lines[index].startswith(" ") else lines[index - 1 : index]
    if lines[index] in earlier and re.search(r":[ \t]+[^\s|>#&]", lines[index]):
        del lines[index]
    return "\n".join(lines)


def _with_quotes(header: str, index: int) -> str:
    lines = header.split("\n")
    line = lines[index] if index < len(lines) else ""
    text = re.fullmatch(r"((?:description|name):[ \t]++)([^\s\"'].*)", line)
    if STAR_KEY.match(line):
        return STAR_KEY.sub(lambda key: key[1] + json.dumps(key[2], ensure_ascii=False), header)
    if text and not "".join(lines[index + 1 : index + 2]).startswith(" "):
        lines[index] = text[1] + json.dumps(text[2].rstrip(), ensure_ascii=False)
    return "\n".join(lines)


def _check_twins(project: Project) -> Iterator[Finding]:
    seen: dict[object, Source] = {}
    for source in (source for source in project.sources.files if source.own):
        names = [source.name, str(source.value.get("name", source.name))]
        keys: list[object] = [source.path.parent] if source.kind == "config" else list(enumerate(names))
        first = next((seen[key] for key in keys if key in seen), source)
        seen |= dict.fromkeys(keys, first)
        if first is source or os.path.realpath(first.path) == os.path.realpath(source.path):
            continue
        other, place = os.path.relpath(first.path, project.sources.root), (source.path, 1)
        if source.kind == "config":
            message = f"OpenCode merges this file with {other}, and this one wins."
            yield found("defined-twice", place, message, "Keep one config.", "note")
        else:
            message = f"{other} has the same name. OpenCode 1 reads only one of the two."
            yield found("defined-twice", place, message, "Keep one file.")


def _sentence(cause: str) -> str:
    return f"{cause[0].upper()}{cause[1:]}."
