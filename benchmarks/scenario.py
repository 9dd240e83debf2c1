"""One template with one change, and projects made from it by each tool."""

import compileall
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ocrew_sync.core.staging import replace_file
from ocrew_sync.planning.syncer import Options, Syncer
from ocrew_sync.project.folder import NoFiles
from ocrew_sync.rendering.answers import Given

CHECKOUT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
OCREW = BIN / "ocrew"
STACKS = ("python", "node", "go", "rust", "python,node")
BUDGETS = ("lean", "standard", "thorough")
OLD, NEW = "v1.0.0", "v2.0.0"
NEW_DENY = "git filter-branch *"
LAST_RULE = '    "git rebase *": deny\n'
IDENTITY = "[user]\nname = Benchmark\nemail = benchmark@example.test\n"


@contextmanager
def own_home() -> Iterator[Path]:
    """A scratch folder that is also the home folder, so that nobody's configuration or cache plays a part."""
    # An installer compiles the packages; a checkout has to catch up.
    for package in ("scaffold", "sync", "guard"):
        compileall.compile_dir(CHECKOUT / package, quiet=2)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".gitconfig").write_text(IDENTITY)
        os.environ.update(
            HOME=scratch, XDG_CACHE_HOME=f"{scratch}/cache", XDG_CONFIG_HOME=f"{scratch}/config"
        )
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        yield Path(scratch)


def call(*command: object, cwd: Path | None = None) -> None:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")


def commit(repo: Path, tag: str | None = None) -> None:
    call("git", "init", "-q", "--template=", cwd=repo)
    call("git", "add", "-A", cwd=repo)
    call("git", "-c", "core.hooksPath=/dev/null", "commit", "-qm", "Change", cwd=repo)
    if tag:
        call("git", "tag", tag, cwd=repo)


def make_template(folder: Path) -> Path:
    """ocrew's own template. Its second version adds a deny to each shell and a line to each prompt."""
    for part in ("template", "guard"):
        shutil.copytree(CHECKOUT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "copier.yml", folder)
    commit(folder, OLD)
    crew = folder / "template/crew.yml"
    crew.write_text(crew.read_text().replace('"git push *",', f'"git push *", "{NEW_DENY}",'))
    with (folder / "template/prompts/shared.md").open("a") as prompt:
        prompt.write("- Prefer a small change.\n")
    commit(folder, NEW)
    return folder


def make_cookiecutter(folder: Path, template: Path) -> Path:
    """cruft cannot read a Copier template, so it gets the same files already rendered."""
    files = folder / "{{cookiecutter.project_name}}"
    for tag in (OLD, NEW):
        shutil.rmtree(files, ignore_errors=True)
        call(
            BIN / "copier", "copy", "--defaults", "--vcs-ref", tag, "-d", "project_name=app", template, files
        )
        (folder / "cookiecutter.json").write_text(
            json.dumps({"project_name": "app", "_copy_without_render": ["*"]})
        )
        commit(folder, tag)
    return folder


def answers_of(number: int) -> dict[str, str]:
    """No two repositories have the same answers; one in four has a test command of its own."""
    answers = {
        "project_name": f"app{number}",
        "stack": STACKS[number % len(STACKS)],
        "budget": BUDGETS[number % len(BUDGETS)],
        "forge_url": "https://forge.example.test" if number % 2 else "",
    }
    if number % 4 == 3:
        answers["test_command"] = f"make test-{number}"
    return answers


def answer_options(number: int) -> list[str]:
    return [f"--data={name}={value}" for name, value in answers_of(number).items()]


def edit_by_hand(project: Path, number: int) -> None:
    """A fifth of all agents get an edit that no other repository has."""
    for index, agent in enumerate(sorted(project.glob(".opencode/agents/*.md")), number * 9):
        if index % 5 == 0:
            text = agent.read_text().replace("  glob: allow\n", f"  glob: allow  # for app{number}\n")
            agent.write_text(text.replace(LAST_RULE, f'{LAST_RULE}    "./run-{number} *": allow\n'))


def make_fleet(folder: Path, template: Path, size: int) -> Path:
    """Repositories at the template's old version, with their hand edits committed."""
    call("git", "checkout", "-q", OLD, cwd=template)
    with Syncer(Options({}, str(template))) as syncer:
        for number in range(size):
            answers = {name: Given(value) for name, value in answers_of(number).items()}
            project = folder / f"app{number}"
            for change in syncer.plan_first(NoFiles(), project, answers).changes.values():
                replace_file(project / change.path, change.after or b"", change.executable)
            edit_by_hand(project, number)
            commit(project)
    call("git", "checkout", "-q", "-", cwd=template)
    return folder


def assert_updated(*projects: Path) -> None:
    for project in projects:
        if NEW_DENY not in (project / ".opencode/agents/backend.md").read_text():
            raise RuntimeError(f"{project} did not get the change")
