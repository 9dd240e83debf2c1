"""How project-0.1.0.tar.xz was made. It needs a checkout of 0.1.0, whose test driver plays the agents.

cd CHECKOUT_OF_0.1.0
PYTHONPATH=.:template/project/.ocrew .venv/bin/python PATH/TO/make_project_0_1_0.py ARCHIVE
"""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.guard.driver import ORDINARY_FILES, approve, commit, configure, put, work
from tests.support.fleet import BACKEND, append, commit_all, house, replace, rule
from tests.support.projects import git, make_project, ocrew
from tests.workflow.conftest import Crew
from tests.workflow.samples import DESIGN, ESCALATION, plan, task


def run(project, *args):
    done = ocrew(*args, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr


def edit_by_hand(project):
    last_rule = '    "git rebase *": deny\n'
    replace(project / BACKEND, last_rule, f'{last_rule}    "make deploy*": deny # ours\n')
    append(project / ".opencode/agents/writer.md", "\nWrite British English.\n")
    append(project / "AGENTS.md", "\nPrices are whole cents.\n")
    replace(project / ".ocrew/settings.json", '"protected": [', '"protected": ["infra/*", ')
    replace(project / ".forgejo/workflows/ci.yml", "\njobs:\n", "\nenv:\n  SHOP: one\n\njobs:\n")
    put(project, ORDINARY_FILES)
    commit_all(project)


def leave_work_open(project):
    boss = Crew(project).conversation("Build the round trips.")
    tasks = (task("A", "src/parser"), task("B", "src/printer"), task("C", "docs/guide", owner="writer"))
    boss.tool("crew_plan", **plan(*tasks), design=DESIGN)
    boss.delegate("backend", "Task: A").write("src/parser/parse.py").end("done")
    printer = boss.delegate("backend", "Task: B").write("src/printer/show.py")
    printer.tool("crew_escalate", **ESCALATION)
    printer.end()
    boss.end(usage={"omniroute/standard": {"input": 1200, "output": 300}})
    run(project, "claim", "take", "src/app.py")


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if "__pycache__" in member.name or member.name.endswith(".sample") else member


def main(archive):
    home = Path(tempfile.mkdtemp())
    os.environ["HOME"] = str(home)
    os.uname = lambda: os.uname_result(("Linux", "laptop", "", "", ""))
    # Git's own compression would hide the repeats from xz.
    config = "[user]\nname = Owner\nemail = owner@example.test\n[core]\ncompression = 0\n"
    put(home, {".gitconfig": config})
    project = make_project(home / "shop", test_command="true", house_rules=[rule("pip config*")])
    edit_by_hand(project)
    work(project, {"src/prices.py": "CENTS = 100\n"})
    approve(project)
    commit(project, message="Add prices")
    run(project, "sync", "--commit", house(rule("pip config*"), rule("terraform *")))
    git(project, "branch", "still-on-0.1.0")
    configure(project, budget="lean")
    leave_work_open(project)
    shutil.rmtree(project / ".git/ocrew/cache")  # its keys hold paths of the machine
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(project, "shop", filter=without_owner)
        for name in ("copier.yml", "template"):
            tar.add(name, f"template-0.1.0/{name}", filter=without_owner)
    shutil.rmtree(home)


if __name__ == "__main__":
    main(sys.argv[1])
