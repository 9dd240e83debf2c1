"""The manual is held to the product: its transcripts, commands, tables and links."""

import argparse
import os
import re
import shlex
import subprocess

import jinja2
import pytest
import yaml

from benchmarks.cost import replay
from ocrew.cli import COMMANDS, build_parser
from ocrew_guard.cli.commands import COMMANDS as GUARD_COMMANDS
from ocrew_guard.core.settings import Settings
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template
from tests.support.fleet import run
from tests.support.projects import CHECKOUT, git, ocrew

TOP_PAGES = (CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md")
PAGES = {page.name: page for page in [*TOP_PAGES, *sorted(CHECKOUT.glob("docs/*.md"))]}
CREW = Template(builtin_source()).crew()
HANDED_OVER = ("work", "claim", "guard")
TRANSCRIPTS = (
    "README.md",
    "adopt.md",
    "checks.md",
    "editing.md",
    "fleet.md",
    "house.md",
    "remove.md",
    "sync.md",
)
NEXT_COMMAND = "=== next command ==="


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", TRANSCRIPTS)
def test_a_transcript_is_what_really_happens(page, tmp_path):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    script = "".join(f"{command}\necho '{NEXT_COMMAND}'\n" for command, _ in steps)
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, input="", capture_output=True, text=True)
    assert steps
    assert done.stderr == ""
    real = without_line_numbers(done.stdout).split(f"{NEXT_COMMAND}\n")[:-1]
    assert real == [without_line_numbers(output) for _, output in steps]


def without_line_numbers(text):
    """They move with every rule that the template gains."""
    return re.sub(r"\.(md|json):\d+", r".\1", text)


def test_the_first_feature_goes_as_shown(warm_opencodes, tmp_path, monkeypatch):
    opencode, project = warm_opencodes(1), tmp_path / "spans"
    runs, start = [], opencode.run
    monkeypatch.setattr(opencode, "run", lambda *arguments: runs.append(start(*arguments)))
    replay(opencode, project, "feature", with_crew=True)
    outputs = [
        runs[0].stderr,
        git(project, "log", "-1"),
        git(project, "status", "--short"),
        ocrew("status", project).stdout,
    ]
    opencode.reset()
    for shown, real in zip(blocks("first-feature.md", "text"), outputs, strict=True):
        assert plain_lines(shown) <= plain_lines(real), real


def plain_lines(text):
    """Without colours, and without the numbers of tasks, since parallel ones start in any order."""
    return {line.strip() for line in re.sub(r"\x1b\[[\d;]*m|\+\d", "", text).split("\n") if line.strip()}


def guard_parsers():
    parsers = {}
    for command in GUARD_COMMANDS:
        parsers[command.name] = argparse.ArgumentParser(prog=command.name)
        command.configure(parsers[command.name])
    return parsers


def test_every_command_in_a_shell_block_parses():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.split("\n")]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ocrew ")]
    assert commands
    for words in commands:
        assert build_parser().parse_args(words).run
        if words[0] in HANDED_OVER:
            name, *arguments = words[1:] if words[0] == "guard" else words
            guard_parsers()[name].parse_args(arguments)


def test_every_setting_is_described():
    described = set(re.findall(r"`(\w+)[`.]", PAGES["settings.md"].read_text()))
    assert set(Settings._fields) - described == {"format"}


def test_the_architecture_names_files_that_exist():
    tracked = "".join(f"/{path}\n" for path in git(CHECKOUT, "ls-files").split("\n"))
    named = re.findall(r"`([a-z_./\d]+(?:/|\.(?:py|js|yml|jinja)))`", PAGES["architecture.md"].read_text())
    assert named
    assert [path for path in named if f"/{path}" not in tracked] == []


def test_no_page_holds_the_marks_of_a_merge():
    assert [name for name, page in PAGES.items() if "\n<<<<<<< " in page.read_text()] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text()))
    assert set(PAGES) - linked == {"README.md", "CHANGELOG.md"}


@pytest.mark.parametrize("example", blocks("house.md", "yaml"), ids=lambda text: text.partition(":")[0])
def test_a_house_file_example_is_accepted(tmp_path, example):
    (tmp_path / "skills/release").mkdir(parents=True)
    (tmp_path / "house.yml").write_text(example)
    assert run("new", tmp_path / "p", "--data-file", tmp_path / "house.yml")[0] == 0
    status, output = run("check", tmp_path / "p")
    assert status == 0, output


def test_completion_offers_commands_and_options():
    script = (
        ocrew("completion", "bash").stdout
        + 'COMP_WORDS=(ocrew sync --res); COMP_CWORD=2; _shtab_ocrew; echo "${COMPREPLY[@]}"'
    )
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "--resolve\n"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ]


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
    [parsers] = [action.choices for action in build_parser()._actions if action.choices]
    sections = []
    for name, summary in COMMANDS.items():
        rows = [
            (code([" ".join([*action.option_strings[-1:], *value_of(action)])]), action.help or "")
            for action in parsers[name]._actions
            if action.dest != "help" and action.help != argparse.SUPPRESS and name not in HANDED_OVER
        ]
        options = "\n" + table(["Argument", "Meaning"], rows) if rows else ""
        if name in HANDED_OVER:
            options = "\n" + table(["Command", "Does"], handed_over(name))
        sections.append(f"### `ocrew {name}`\n\n{summary[0].upper()}{summary[1:]}.\n{options}")
    return "\n".join(sections)


def handed_over(name):
    """The usage and the summary of each of the guard's commands that `ocrew NAME` leads to."""
    parsers = guard_parsers()
    if name == "guard":
        summaries = {one.name: one.help for one in GUARD_COMMANDS if one.name not in (*HANDED_OVER, "status")}
    elif name == "claim":
        summaries = {name: COMMANDS[name]}
    else:
        [actions] = [one for one in parsers[name]._actions if one.choices]
        parsers = actions.choices
        summaries = {one.dest: one.help for one in actions._choices_actions}
    return [(usage(parsers[action]), summary) for action, summary in summaries.items()]


def usage(parser):
    return code([" ".join(word for word in parser.format_usage().split()[1:] if word != "[-h]")])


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
