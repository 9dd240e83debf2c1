"""Agent files that OpenCode does not read as their author meant."""

import json
import re
from collections.abc import Iterator

from ocrew_sync.checks.catalog import Finding, Place, found
from ocrew_sync.checks.consequences import access_of, fate_on_2
from ocrew_sync.checks.edits import Edit, NewText, edit_header
from ocrew_sync.checks.project import Project, sentence
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.frontmatter import UNQUOTED_WITH_COLON, split_frontmatter
from ocrew_sync.documents.nodes import ParseError
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.permissions.source_file import TAB_INDENT, Source, header_of

AGENT_KEY = r"(?:description|mode|model|permissions?|tools)[ \t]*:"
LATE_HEADER = re.compile(rf"(?:.*\n){{0,20}}?[ \t]*-{{3,}}.*\n(?:.*\n){{0,8}}?{AGENT_KEY}|\s*+{AGENT_KEY}")
LEAD_IN = re.compile(r"(?:\s++|<!--(?>.*?-->))++(?=---)", re.DOTALL)
STAR_KEY = re.compile(r"^([ \t]*+)(\*[^\n\"]*?)(?=:(?:[ \t]|$))", re.MULTILINE)
UNQUOTED_TEXT = re.compile(r"((?:description|name):[ \t]++)([^\s\"'].*)")
WHOLE_ENTRY = re.compile(r":[ \t]+[^\s|>#&]")
STARTS_A_TEXT = re.compile(r":[ \t]+[|>]")
NOT_AN_AGENT = re.compile(r"readme|index|changelog|license|contributing|agents|notes|todo", re.IGNORECASE)
FIRST_HEADER_LINE = 2
SEARCHED_CHARACTERS = 20_000


def check_agent_files(project: Project) -> Iterator[Finding]:
    for source in project.sources.files:
        if source.kind == "config" or not source.own or source.unreadable:
            continue
        if header_of(source.text) is None:
            finding = _plain_file_fault(project, source)
        elif source.error and not tab_indent(source):
            finding = _syntax_fault(project, source, source.error)
        else:
            finding = project.sources.memo.call(_header_fault, source)
        if finding:
            yield finding


def _plain_file_fault(project: Project, source: Source) -> Finding | None:
    access, place = access_of(project, project.majors[0], source), Place(str(source.path))
    effect = f"OpenCode takes the whole file as the prompt, and loads the agent with {access}."
    if "\0" in source.text:
        return found("frontmatter-ignored", place, f"The file is not UTF-8. {effect}", "Save it as UTF-8.")
    if LATE_HEADER.match(source.text[:SEARCHED_CHARACTERS]):
        message = f"The file does not start with a line of just `---`. {effect}"
        return found(
            "frontmatter-ignored", place, message, "Start it with `---`.", fix=_header_to_top(source)
        )
    for setup in project.setups:
        for other in setup.definitions:
            if other.name == source.name and other.source.own and other.source is not source:
                return None  # the file is the prompt of an agent that a config defines
    return found(
        "no-frontmatter",
        place,
        f"OpenCode loads this file as the agent `{source.name}`, with {access}.",
        "Give it frontmatter with rules, or move it out of the agents folder.",
        "warning" if NOT_AN_AGENT.fullmatch(source.path.stem) else "note",
    )


def _header_to_top(source: Source) -> Edit | None:
    lead = LEAD_IN.match(source.text)
    markdown = lead and split_frontmatter(source.text[lead.end() :])
    if not lead or not markdown:
        return None
    if comment := lead[0].strip():
        closing = markdown.closing.removesuffix("\n") + "\n"
        markdown = markdown._replace(closing=closing, body=f"{comment}\n{markdown.body}")
    return NewText(str(markdown))


def _syntax_fault(project: Project, source: Source, error: OcrewError) -> Finding:
    place = Place(str(source.path), error.line)
    on_1 = f"OpenCode 1 loads the agent with {access_of(project, 1, source)}"
    on_2 = fate_on_2(project, source.name) or "OpenCode 2 drops it"
    message = f"{sentence(error.cause)} {on_1}, and {on_2}."
    if isinstance(error, ParseError) and error.kind == "duplicate":
        fix = edit_header(source, _without_repeated_lines)
        return found("duplicate-key", place, message, "Keep one.", fix=fix)
    if split_frontmatter(source.text) is None:
        remedy = "End the frontmatter with a line of just `---`, not indented."
        return found("invalid-yaml", place, message, remedy)
    remedy = "Put keys and values with `*`, `[` or `:` in quotes, and check the indentation."
    return found(
        "invalid-yaml", place, message, remedy, fix=_quoting(source, error.line or FIRST_HEADER_LINE)
    )


def _header_fault(source: Source) -> Finding | None:
    """In a header that OpenCode manages to parse."""
    file, header = str(source.path), header_of(source.text) or ""
    if tab := tab_indent(source):
        return found(
            "tab-indent",
            Place(file, FIRST_HEADER_LINE + header.count("\n", 0, tab.start())),
            "A tab does not indent, so these keys leave their block. OpenCode then refuses the file or "
            "runs without its rules.",
            "Indent with spaces.",
            fix=edit_header(source, _with_spaces),
        )
    value = source.document and source.document.value
    if value == {}:
        return None
    if value is not None and not isinstance(value, dict):
        message = "The frontmatter is no map of keys, so the agent has no rules of its own."
        return found("invalid-yaml", Place(file, FIRST_HEADER_LINE), message, "Write `key: value` lines.")
    if split_frontmatter(source.text) is None:
        message = "The frontmatter runs to the end of the file, so the agent has no prompt."
        return found("frontmatter-unclosed", Place(file), message, "End it with a line of just `---`.")
    if line := _first_unquoted_colon(header):
        return found(
            "unquoted-colon",
            Place(file, line),
            "This value is not valid YAML. OpenCode 1 mends it when it starts, but after a reload, or in a "
            "second worktree, it loads the agent without any of its frontmatter.",
            "Put the value in quotes.",
            "warning" if "permission" in source.value or "tools" in source.value else "note",
            _quoting(source, line),
        )
    return None


def tab_indent(source: Source) -> re.Match[str] | None:
    """A tab inside a block of text is fine; there the header parses as it is."""
    if source.kind == "config" or "\t" not in source.text:
        return None
    header = header_of(source.text) or ""
    if source.document and source.document.text.count("\t") == header.count("\t"):
        return None
    return TAB_INDENT.search(header)


def _first_unquoted_colon(header: str) -> int | None:
    values = [loose[2] for loose in UNQUOTED_WITH_COLON.finditer(header)]
    if any(": " in value or value.endswith(":") for value in values):
        try:
            parse_yaml(header, "", first_line=FIRST_HEADER_LINE)
        except ParseError as error:
            if "YAML" in error.cause:
                return error.line or FIRST_HEADER_LINE
    return None


def _with_spaces(header: str) -> str:
    """With tabs and spaces mixed, the width of a tab is a guess."""
    if re.search(r"^\t* +\S|^ +\t", header, re.MULTILINE):
        return header
    return re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), header, flags=re.MULTILINE)


def _without_repeated_lines(header: str) -> str:
    """Only a copy of the line above, or of a top-level line, can go without changing the order of rules."""
    kept: list[str] = []
    top_level = set()
    is_in_text = False
    for line in header.split("\n"):
        if line.startswith(" "):
            is_copy = not is_in_text and kept[-1:] == [line]
        else:
            is_copy = line in top_level
            top_level.add(line)
            is_in_text = is_in_text and not line
        is_in_text = is_in_text or STARTS_A_TEXT.search(line) is not None
        if not (is_copy and WHOLE_ENTRY.search(line) and not line.lstrip().startswith(("#", "- "))):
            kept.append(line)
    return "\n".join(kept)


def _quoting(source: Source, line_number: int) -> Edit | None:
    return edit_header(source, lambda header: _with_quotes(header, line_number - FIRST_HEADER_LINE))


def _with_quotes(header: str, index: int) -> str:
    lines = header.split("\n")
    if index >= len(lines):
        return header
    if STAR_KEY.match(lines[index]):
        return STAR_KEY.sub(lambda key: key[1] + json.dumps(key[2], ensure_ascii=False), header)
    text = UNQUOTED_TEXT.fullmatch(lines[index])
    goes_on = index + 1 < len(lines) and lines[index + 1].startswith(" ")
    if text and not goes_on:
        lines[index] = text[1] + json.dumps(text[2].rstrip(), ensure_ascii=False)
    return "\n".join(lines)
