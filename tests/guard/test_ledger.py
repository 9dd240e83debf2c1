import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ocrew_guard import ledger
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import snapshots, store
from ocrew_guard.ledger.events import Changed, Claimed
from ocrew_guard.ledger.state import State
from tests.guard.driver import Agent, Refused, person

WRITER = """
import itertools, sys
from ocrew_guard import ledger
from ocrew_guard.core import project
for number in itertools.count(int(sys.argv[1])):
    with ledger.transaction(project.Project(".")) as tx:
        tx.append_entry({"kind": "note", "number": number, "padding": "x" * (number % 7 * 9000)})
    print(number, flush=True)
"""


def claim(project, path):
    ledger.log(project, Claimed([path], session="s", process=None, task="x" * 3000))


def claimed(project):
    return [claim.path for claim in ledger.read(project).claims]


def test_a_rehearsed_event_reaches_no_reader(project):
    here = Project(str(project))
    claim(here, "real")
    trial = ledger.rehearsal(here)
    trial.append(Claimed(["tried"], session="s", process=None))
    assert len(trial.state.claims) == 2
    assert claimed(here) == ["real"]


@pytest.mark.slow
def test_a_kill_during_writes_loses_nothing_acknowledged(project):
    chance, acknowledged = random.Random(1), []
    for start in range(0, 15_000_000, 1_000_000):
        command = [sys.executable, "-c", WRITER, str(start)]
        with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as writer:
            acknowledged.append(int(writer.stdout.readline()))
            time.sleep(chance.random() / 50)
            writer.kill()
            acknowledged += map(int, writer.stdout)
    written = [event["number"] for event in ledger.entries(Project(str(project)))]
    assert set(acknowledged) <= set(written) and written == sorted(set(written))


def test_a_write_torn_at_any_byte_is_dropped_and_the_next_one_lands(project):
    here = Project(str(project))
    file = Path(ledger.path_of(here))
    claim(here, "kept")
    intact = file.read_bytes()
    line = b'{"v":1,"at":0,"tree":".","paths":["torn"],"session":"s","kind":"claim"}'
    for cut in range(1, len(line) + 1):
        file.write_bytes(intact + line[:cut])
        assert claimed(here) == ["kept"]
        claim(here, "next")
        assert claimed(here) == ["kept", "next"]
        assert file.read_bytes().startswith(intact + line[:cut])


def test_the_snapshot_is_only_a_cache(project):
    here = Project(str(project))
    for name in "abcde":
        claim(here, name)
    snapshot = Path(snapshots.path_of(here))
    assert claimed(here) == list("abcde") and snapshot.exists()
    snapshot.write_bytes(snapshot.read_bytes()[:50])
    assert claimed(here) == list("abcde")

    Path(ledger.path_of(here)).unlink()
    claim(here, "anew")
    assert claimed(here) == ["anew"]


@pytest.mark.slow
def test_a_damaged_line_pauses_the_crew_until_a_person_accepts(project):
    backend = Agent(project, "backend")
    here = Project(str(project))
    file = Path(ledger.path_of(here))
    file.write_bytes(b'{"v":1,"kind":"escal\0\0\n' + file.read_bytes() + b'\n{"v":1,"torn')
    with pytest.raises(Refused, match=r"ledger\.jsonl:1: this line is damaged"):
        backend.edit("a.py", "x")
    assert "fail  ledger" in person(project, "health").stdout
    assert "damaged" in person(project, "status").stdout

    person(project, "accept")
    Path(snapshots.path_of(here)).unlink(missing_ok=True)
    backend.edit("a.py", "x")


def test_a_line_without_a_time_is_no_event():
    assert store.parse(b'{"v": 1, "at": "noon", "tree": ".", "kind": "note"}') is None


def test_a_newer_format_or_a_mangled_event_is_refused(project):
    here = Project(str(project))
    Path(ledger.path_of(here)).write_text('noise\n{"v": 1, "at": 0, "tree": ".", "kind": "claim"}\n')
    with pytest.raises(GuardError, match=r"ledger\.jsonl:2: .*paths"):
        ledger.read(here)
    Path(ledger.path_of(here)).write_bytes(b'\0\xff\n{"v":1,"at":0,"tree":".","kind":"change","paths":[]}\n')
    with pytest.raises(GuardError, match=r"ledger\.jsonl:2: "):
        ledger.read(here)
    Path(ledger.path_of(here)).write_text('{"v": 2}\n')
    with pytest.raises(GuardError, match="newer guard"):
        ledger.read(here)


def test_a_forged_snapshot_runs_no_code(project, tmp_path):
    class Forged:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    here = Project(str(project))
    claim(here, "kept")
    snapshots.save(here, here.settings.duties, Forged())
    assert claimed(here) == ["kept"]
    assert not (tmp_path / "ran").exists()


def test_a_long_ledger_is_folded_once(project, monkeypatch):
    here = Project(str(project))
    for name in "abcde":
        claim(here, name)
    ledger.log(here, Changed("backend", {"a": "f0"}, shared=["a"]))
    snapshots.save(here, here.settings.duties, snapshots.Snapshot(State()))
    folded = ledger.read(here)
    monkeypatch.delattr(store, "fold_in")
    assert ledger.read(here) == folded


def test_following_one_kind_goes_on_where_it_stopped(project):
    here = Project(str(project))
    claim(here, "first")
    ledger.log(here, Changed("claim", {}, []))
    found, offset = ledger.since(here, Claimed)
    claim(here, "second")
    later, _ = ledger.since(here, Claimed, offset)
    assert [event.paths for event in found + later] == [["first"], ["second"]]
