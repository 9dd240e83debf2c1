"""Keys get no copy, background processes stay suspects, and a shared file can be made the crew's again."""

import itertools
import os
import time

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.sandbox import gateway_client
from ocrew_guard.tracking import keys, losses, saves
from tests.guard.driver import Agent, Refused, approve, commit, need_sandbox, person, put
from tests.support.opencode import wait_until
from tests.support.projects import git
from tests.tracking.sorting import begin, lost, owners

TOKEN = "ghp_" + "q7Lm2Vx9Rb4T" * 3
PASSWORD = "Zk3vQ9w1Lr8s"
WITH_KEYS = {
    "local/db.yml": f"password: {PASSWORD}\n",
    "local/deep/er/notes.txt": f"use {TOKEN}\n",
    "forgotten.txt": f"{TOKEN}\n",
}
LATE = "while ! test -e /tmp/go; do sleep 0.05; done; echo x > src/late.py; echo rule > src/AGENTS.md\n"


def saved(project):
    return "".join(path.read_text() for path in project.glob(".git/ocrew/saves/*/copies/*"))


def test_a_file_that_holds_a_key_is_read_only_and_has_no_copy(project, delegate):
    need_sandbox()
    put(project, {".git/info/exclude": "local/\n", "local/plain.txt": "ordinary\n", **WITH_KEYS})
    backend = delegate("backend")
    put(project, {"local/later.yml": f"password: {PASSWORD}\n"})

    backend.shell(
        "echo more >> local/plain.txt; for f in $(find local -type f) *.txt; do : > $f; rm $f; done"
    )
    with pytest.raises(Refused):
        backend.edit("local/db.yml", "gone\n")

    assert all((project / path).read_text() == text for path, text in WITH_KEYS.items())
    assert (project / "local/later.yml").exists() and lost(project) == ["local/plain.txt"]
    assert "ordinary" in saved(project) and TOKEN not in saved(project) and PASSWORD not in saved(project)


def test_a_key_in_source_is_in_the_saves_only_during_a_turn_or_while_it_is_lost(project):
    def in_any_file():
        return any(
            TOKEN in path.read_text() for path in project.glob(".git/ocrew/saves/**/*") if path.is_file()
        )

    put(project, {"src/app.py": f"value = 1\ntoken = '{TOKEN}'\n"})
    with Agent(project, "orchestrator", parent="") as lead:
        with Agent(project, "backend", parent=lead.actor["session"]) as backend:
            end = begin(backend, "write", path="src/b.py", content=TOKEN)
            end(ok=False)
        assert in_any_file()
    assert not in_any_file()

    with (
        Agent(project, "orchestrator", parent="") as lead,
        Agent(project, "backend", parent=lead.actor["session"]) as backend,
    ):
        backend.shell("rm src/app.py")
    person(project, "work", "recover")
    assert TOKEN in (project / "src/app.py").read_text()
    Agent(project, "orchestrator", parent="").end()
    assert not in_any_file()


def test_in_much_data_a_key_is_still_found_by_its_shape(project, delegate, monkeypatch):
    monkeypatch.setattr(keys, "MOST_BYTES_EXAMINED", 0)
    put(project, {".git/info/exclude": "local/\n", "local/plain.txt": "ordinary\n", "local/a.txt": TOKEN})
    delegate("backend")
    assert "ordinary" in saved(project) and TOKEN not in saved(project)


@pytest.mark.parametrize("command", ["sh late.sh > /dev/null 2>&1 &", "sh daemon.sh"])
def test_a_background_process_is_a_suspect_after_the_turn_and_no_longer_than_it_runs(project, command):
    need_sandbox()
    put(project, {"late.sh": LATE, "daemon.sh": "sh late.sh > /dev/null 2>&1 &\n"})
    with (
        Agent(project, "orchestrator", parent="") as lead,
        Agent(project, "backend", parent=lead.actor["session"]) as backend,
    ):
        backend.shell(command)
    with Agent(project, "orchestrator", parent=""):
        pass
    crew = Project(str(project))
    put(project, {f"{gateway_client.folders.of(crew).scratch}/go": ""})
    wait_until(lambda: not gateway_client.has_processes(crew, os.getpid()))

    Agent(project, "orchestrator", parent="").end()
    assert owners(project)["src/late.py"] == "unclear"
    assert (project / "src/AGENTS.md.proposed").exists() and not (project / "src/AGENTS.md").exists()

    put(project, {"mine.py": "mine\n", "src/AGENTS.md": "mine\n"})
    Agent(project, "orchestrator", parent="")
    assert owners(project)["mine.py"] == "person" and (project / "src/AGENTS.md").exists()


@pytest.mark.parametrize(
    ("first", "way"),
    [*itertools.product(["person", "crew"], ["take out", "commit own lines"]), ("person", "override")],
)
def test_each_way_on_that_a_shared_file_names_leads_to_a_commit(project, first, way):
    theirs, crews, both = "mine = 1\nvalue = 1\n", "value = 1\ncrew = 1\n", "mine = 1\nvalue = 1\ncrew = 1\n"
    put(project, {"src/app.py": theirs} if first == "person" else {})
    with Agent(project, "backend") as backend:
        backend.edit("src/app.py", both if first == "person" else crews)
    put(project, {"src/app.py": both})
    approve(project)
    with pytest.raises(Refused, match=r"(?s)git commit -p.*take them out.*ocrew guard override shared"):
        commit(project)

    if way == "take out":
        put(project, {"src/app.py": crews})
    elif way == "override":
        person(project, "override", "shared", "--reason", "Both belong together")
    else:
        put(project, {"src/app.py": theirs})
        git(project, "commit", "-qam", "Mine")
        put(project, {"src/app.py": both})
    approve(project)
    commit(project)

    assert git(project, "show", "HEAD:src/app.py") == (crews if way == "take out" else both).strip()


def test_a_file_stays_shared_while_a_part_of_the_persons_edit_is_left(project, delegate):
    delegate("backend").edit("src/app.py", "crew = 1\n")
    for text in ("crew = 1\none = 1\ntwo = 2\n", "crew = 1\none = 1\n", "crew = 1\nother = 1\n"):
        put(project, {"src/app.py": text})
        delegate("backend")
        assert owners(project)["src/app.py"] == "shared"


def test_what_a_recovery_set_aside_goes_after_thirty_days(project, delegate):
    put(project, {"a.md": "mine\n"})
    delegate("backend").edit("a.md", "the crew's\n")
    assert "30 days" in person(project, "work", "recover").stdout
    Agent(project, "orchestrator", parent="")
    (aside,) = os.scandir(saves.set_aside_folder(Project(str(project))))

    long_ago = time.time() - (losses.DAYS_KEPT + 1) * 86400
    os.utime(aside, (long_ago, long_ago))
    Agent(project, "orchestrator", parent="")
    assert not os.path.exists(aside) and (project / "a.md").read_text() == "mine\n"


def test_what_a_person_saves_beside_a_dev_server_is_saved_or_read_only(project, delegate, monkeypatch):
    need_sandbox()
    monkeypatch.setattr(changes, "LARGEST_READ", 1000)
    backend = delegate("backend")
    server = backend.shell("sh -c 'exec tail -f /dev/null > /tmp/log; ./serve' > /dev/null 2>&1 & echo $!")
    put(project, {"small.md": "mine\n", "large.csv": "row\n" * 1000})
    Agent(project, "orchestrator", parent="")

    backend.shell(f"kill {server.split()[0]}; rm small.md large.csv")

    assert (project / "large.csv").exists() and lost(project) == ["small.md"]
