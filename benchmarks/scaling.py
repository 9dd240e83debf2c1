"""Time commands on small and large inputs. Run: python benchmarks/scaling.py [PART...]"""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import large
from scenario import LAST_RULE, OCREW, call, commit, make_fleet, make_template, own_home
from timing import Cost, medians, report, timed

ROUNDS = 3
FEW_RULES, MANY_RULES = 200, 2000
BACKEND = ".opencode/agents/backend.md"
HOUSE_DENY = '--data=house_rules=[{"tool": "bash", "pattern": "* --wipe *", "action": "deny"}]'
OWN_AGENT = "---\ndescription: Runs jobs\npermission:\n  bash:\n{rules}---\nRun the jobs.\n"


def _allows(count: int) -> str:
    return "".join(f'    "./job-{number} *": allow\n' for number in range(count))


def _with_own_rules(project: Path, rules: str) -> None:
    (project / ".opencode/agents").mkdir(parents=True)
    (project / ".opencode/agents/jobs.md").write_text(OWN_AGENT.format(rules=rules))
    commit(project)


def _without_crew(project: Path, count: int) -> None:
    _with_own_rules(project, _allows(count))


def _with_slips(project: Path, count: int) -> None:
    """Half of the slips are a repeated key, and half a path that `./` keeps from matching."""
    repeated = "".join(f'    "job-{number} *": deny\n' * 2 for number in range(count // 2))
    missing = "".join(f'    "./vault-{number}/*": deny\n' for number in range(count // 2))
    _with_own_rules(project, f"{repeated}  edit:\n{missing}")


def _with_hand_edits(project: Path, count: int) -> None:
    call(OCREW, "new", project)
    agent = project / BACKEND
    agent.write_text(agent.read_text().replace(LAST_RULE, LAST_RULE + _allows(count)))


def _on_copy(original: Path, words: Sequence[str]) -> Callable[[], Cost]:
    def run() -> Cost:
        copy = shutil.copytree(original, original.with_name("copy"), symlinks=True)
        cost = timed(OCREW, *words, cwd=copy)
        shutil.rmtree(copy)
        return cost

    return run


def rules(scratch: Path) -> None:
    """Ten times the rules are to take at most ten times as long."""
    cases = {
        "adopt": (_without_crew, ["adopt"]),
        "promote": (_with_hand_edits, ["promote"]),
        "sync, hand-edited": (_with_hand_edits, ["sync", HOUSE_DENY]),
        "check --fix": (_with_slips, ["check", "--fix"]),
    }
    for work, (make, words) in cases.items():
        runs = []
        for count in (FEW_RULES, MANY_RULES):
            project = scratch / f"{words[0]}{count}"
            make(project, count)
            runs.append(_on_copy(project, words))
        few, many = medians(runs, ROUNDS)
        report(f"{work}, {FEW_RULES} rules", few, f"{MANY_RULES:,} rules", many)


def _show(label: str, folder: Path, words: Sequence[str]) -> None:
    (cost,) = medians([lambda: timed(OCREW, *words, cwd=folder)], ROUNDS)
    report(f"{' '.join(words)}, {label}", cost)


def fleet(scratch: Path) -> None:
    hundred = make_fleet(scratch / "hundred", make_template(scratch / "template"), 100)
    for words in (["check"], ["explain", "--matrix"], ["explain", "--can", "push"], ["status"]):
        _show("1 repo", hundred / "app0", words)
        _show("100 repos", hundred, words)


def long_life(scratch: Path) -> None:
    commands = (["status"], ["claim"], ["work", "list"])
    project = scratch / "old"
    call(OCREW, "new", project)
    for words in commands:
        _show("a new project", project, words)
    large.add_files(project)
    commit(project)
    large.add_history(project)
    print(f"Large is {large.FILES:,} files and {large.EVENTS:,} ledger events.")
    for words in commands:
        _show("large", project, words)


PARTS = {"rules": rules, "fleet": fleet, "long-life": long_life}

if __name__ == "__main__":
    with own_home() as home:
        for part in sys.argv[1:] or ["rules", "fleet"]:
            PARTS[part](home)
