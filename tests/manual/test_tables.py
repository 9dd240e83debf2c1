"""The manual's reference tables come from the code. With UPDATE_DOCS=1, the test rewrites them."""

import argparse
import os
import re

import jinja2
import pytest
import yaml

from ocrew.cli import COMMANDS, build_parser
from ocrew_guard.cli.commands import COMMANDS as GUARD_COMMANDS
from ocrew_guard.core.settings import Settings
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template
from tests.manual.pages import PAGES
from tests.manual.parsers import HANDED_OVER, guard_parsers
from tests.support.projects import CHECKOUT

CREW = Template(builtin_source()).crew()
# Options that several commands take are listed once, under these headings.
SHARED_GROUPS = {
    "answers and template": "Choosing answers and a template",
    "repositories on a forge, instead of paths": "Choosing repositories on a forge",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines)


def code(items):
    return ", ".join(f"`{item}`" for item in items)


def roles():
    rows = [
        (r["name"], r["description"], r["tier"], ", ".join(r["rules"]), code(r["tools"]))
        for r in CREW["roles"]
    ]
    return table(["Role", "Job", "Tier", "Rule groups", "Other tools"], rows)


def groups():
    def patterns(group):
        return code(group.get("patterns", [])) or "Every other role"

    rows = [(name, g["tool"], g["action"], patterns(g)) for name, g in CREW["rules"].items()]
    return table(["Group", "Tool", "Action", "Patterns"], rows)


def protections():
    rows = [
        (tool, g["action"], code(g["patterns"]))
        for tool, groups in CREW["protections"].items()
        for g in groups
    ]
    return table(["Tool", "Action", "Patterns"], rows)


def answers():
    derived = {
        **dict.fromkeys(("roles", "mcp", "house_rules", "house_prompts", "house_files", "settings"), "none"),
        "project_name": "The folder's name",
        "forge_url": "none; for GitHub, `https://github.com`",
        "runner_label": "`docker`; for GitHub, `ubuntu-latest`",
        "test_command": code(stack["default_test"] for stack in CREW["stacks"].values()) + ", by stack",
    }
    rows = [
        (
            f"`{name}`",
            jinja2.Template(question["help"]).render(crew=CREW)
            + (f": {code(question['choices'])}" if "choices" in question else ""),
            derived.get(name)
            or (code([question["default"]]).replace("'", "") if question["default"] else "none"),
        )
        for name, question in yaml.safe_load((CHECKOUT / "copier.yml").read_text()).items()
        if name[0] != "_" and question.get("when", True)
    ]
    return table(["Answer", "Meaning", "Default"], rows)


def commands():
    parsers = subcommands(build_parser()).choices
    sections = [command_section(name, parsers[name]) for name in COMMANDS]
    for group in parsers["sync"]._action_groups:
        if group.title in SHARED_GROUPS:
            options = table(["Argument", "Meaning"], arguments(group))
            sections.append(f"### {SHARED_GROUPS[group.title]}\n\n{options}")
    return "\n".join(sections)


def command_section(name, parser):
    summary = COMMANDS[name]
    text = f"### `ocrew {name}`\n\n{summary[0].upper()}{summary[1:]}.\n\n"
    if name == "guard":
        parsers = guard_parsers()
        own = [command for command in GUARD_COMMANDS if command.name not in (*HANDED_OVER, "status")]
        return text + table(["Command", "Does"], [(usage(parsers[one.name]), one.help) for one in own])
    if name in HANDED_OVER:
        parser = guard_parsers()[name]
    rows = []
    for group in parser._action_groups:
        if group.title in SHARED_GROUPS:
            heading = SHARED_GROUPS[group.title]
            rows.append(("More", f"[{heading}](#{heading.lower().replace(' ', '-')})"))
        else:
            rows += arguments(group)
    return text + table(["Argument", "Meaning"], rows)


def subcommands(parser):
    [action] = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return action


def arguments(group):
    """A row for each argument, and for each subcommand that the help lists."""
    rows = []
    for action in group._group_actions:
        if isinstance(action, argparse._SubParsersAction):
            rows += [(usage(action.choices[one.dest]), one.help) for one in action._choices_actions]
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            rows.append(
                (code([" ".join([*action.option_strings[-1:], *value_of(action)])]), action.help or "")
            )
    return rows


def usage(parser):
    words = parser.format_usage().split()
    return code([" ".join(word for word in words if word not in ("usage:", "ocrew", "[-h]"))])


def value_of(action):
    if action.nargs == 0:
        return []
    return [
        action.metavar
        or ("{" + ",".join(map(str, action.choices)) + "}" if action.choices else action.dest.upper())
    ]


@pytest.mark.parametrize("page", ["crew.md", "commands.md"])
def test_reference_tables_come_from_the_code(page):
    makers = {maker.__name__: maker for maker in (roles, groups, protections, answers, commands)}
    expected, count = re.subn(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + makers[found[2]]() + found[3],
        PAGES[page].read_text(),
        flags=re.DOTALL,
    )
    if os.environ.get("UPDATE_DOCS"):
        PAGES[page].write_text(expected)
    assert count
    assert PAGES[page].read_text() == expected


def test_every_setting_is_described():
    described = set(re.findall(r"`(\w+)[`.]", PAGES["settings.md"].read_text()))
    assert set(Settings._fields) - described == {"format"}
