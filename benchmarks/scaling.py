"""The commands that have no peer, each on a small and a large input."""

import shutil
from pathlib import Path

from scenario import BIN, LAST_RULE, answer_options, call, commit, edit_by_hand
from timing import medians, timed

import guard

OCREW = BIN / "ocrew"
AGENT = "---\ndescription: Agent {0}\npermission:\n  bash:\n    'run-{0} *': allow\n---\nDo job {0}.\n"


def _show(label: str, folder: Path, *words: str) -> None:
    (cost,) = medians([lambda: timed(OCREW, *words, cwd=folder)], rounds=3)
    print(f"{' '.join(words):28}{label:40}{cost.wall * 1000:8.0f} ms", flush=True)


def _fleet(folder: Path, size: int) -> None:
    for number in range(size):
        call(OCREW, "new", folder / f"app{number}", *answer_options(number))
        edit_by_hand(folder / f"app{number}", number)
    for words in (["check"], ["explain", "--can", "push"], ["status"]):
        _show(f"repos: {size}", folder, *words)


def _foreign_agents(folder: Path, count: int) -> None:
    (folder / ".opencode/agents").mkdir(parents=True)
    for number in range(count):
        (folder / f".opencode/agents/own{number}.md").write_text(AGENT.format(number))
    _show(f"the owner's agents: {count}", folder, "adopt", "--dry-run")


def _hand_edits(folder: Path, count: int) -> None:
    call(OCREW, "new", folder)
    agent = folder / ".opencode/agents/backend.md"
    rules = "".join(f'    "./job-{number} *": allow\n' for number in range(count))
    agent.write_text(agent.read_text().replace(LAST_RULE, LAST_RULE + rules))
    _show(f"hand edits: {count}", folder, "promote")


def _long_life(folder: Path) -> None:
    def show(label: str) -> None:
        for words in (["status"], ["claim"], ["work", "list"]):
            _show(label, folder, *words)

    call(OCREW, "new", folder)
    show("a new project")
    guard.add_files(folder)
    commit(folder)
    guard.add_history(folder)
    show(f"{guard.FILES:,} files, {guard.EVENTS:,} events")


def measure(scratch: Path) -> None:
    for make, sizes in ((_fleet, (1, 100)), (_foreign_agents, (1, 100)), (_hand_edits, (1, 300))):
        for size in sizes:
            make(scratch, size)
            shutil.rmtree(scratch)
    _long_life(scratch)
