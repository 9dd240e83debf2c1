"""What the manual shows really works."""

import re
import shlex
import subprocess

import pytest

from ocrew.cli import build_parser
from tests.manual.pages import PAGES, blocks
from tests.manual.parsers import HANDED_OVER, guard_parsers
from tests.support.fleet import run
from tests.support.projects import ocrew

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


def test_every_command_in_a_shell_block_parses():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.split("\n")]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ocrew ")]
    assert commands
    for words in commands:
        assert build_parser().parse_args(words).run
        if words[0] in HANDED_OVER:
            name, *arguments = words[1:] if words[0] == "guard" else words
            guard_parsers()[name].parse_args(arguments)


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
