"""Checkpoints and worktrees, on real git."""

import json
import shutil

import pytest

from tests.guard.driver import Refused, configure, put
from tests.support.projects import git, ocrew
from tests.workflow.samples import ESCALATION

KEY = "router-key-0123456789"


def work(root, *args):
    return ocrew("work", *args, cwd=root)


def checkpoints(root):
    return [one["commit"] for one in json.loads(work(root, "checkpoints", "--json").stdout)["checkpoints"]]


def test_a_checkpoint_holds_the_work_and_no_secret_and_touches_nothing(crew, boss, monkeypatch):
    root = crew.root
    monkeypatch.setenv("OMNIROUTE_API_KEY", KEY)
    boss.delegate("research").end()
    assert checkpoints(root) == []
    (root / "old.pem").write_text("committed long ago")
    git(root, "add", "old.pem")
    git(root, "commit", "-qm", "Oops")
    unsafe = {
        ".env": "A=b",
        "server.key": "k",
        "config.py": f"key = '{KEY}'",
        "deploy": "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "b3Bl" * 16,
        "staged.log": "ignored",
    }
    for name, text in unsafe.items():
        (root / name).write_text(text)
    (root / ".git/info/exclude").write_text("*.log\n")
    git(root, "add", "-f", "staged.log", ".env")
    git(root, "init", "-q", "nested")
    (root / "README.md").unlink()
    before = (root / ".git/index").read_bytes(), git(root, "rev-parse", "HEAD")
    boss.delegate("backend").write("src/ü x.py").end()
    boss.end()
    (only,) = checkpoints(root)
    assert ((root / ".git/index").read_bytes(), git(root, "rev-parse", "HEAD")) == before
    changed = git(root, "-c", "core.quotePath=off", "diff", "--name-status", "HEAD", only)
    assert changed.splitlines() == ["D\tREADME.md", "D\told.pem", "A\tsrc/ü x.py"]
    assert git(root, "rev-parse", "refs/ocrew/checkpoints/u1") == only
    assert "without config.py" in ocrew("status", root).stdout


@pytest.mark.slow
def test_restoring_can_be_undone_and_spares_what_no_checkpoint_holds(crew, boss, monkeypatch):
    root = crew.root
    monkeypatch.setenv("OMNIROUTE_API_KEY", KEY)
    boss.delegate("backend").write("a.py", "first").write("b.py").write("c.txt").write("d/e.py").end()
    (first,) = checkpoints(root)
    (root / "a.py").write_text("the person's")
    (root / "b.py").write_text(KEY)
    (root / "c.txt").write_text("now ignored")
    (root / ".git/info/exclude").write_text("c.txt\n")
    shutil.rmtree(root / "d")
    (root / "d").write_text("a file now")
    done = work(root, "restore", first[:8])
    assert (done.returncode, "b.py, c.txt" in done.stdout) == (1, True)
    texts = [(root / name).read_text() for name in ("a.py", "b.py", "c.txt", "d/e.py")]
    assert texts == ["first", KEY, "now ignored", "written\n"]
    undo = checkpoints(root)[0]
    work(root, "restore", undo, "a.py")
    assert ((root / "a.py").read_text(), (root / "d").is_dir()) == ("the person's", True)
    work(root, "restore", undo)
    assert (root / "d").read_text() == "a file now"
    assert work(root, "restore", "HEAD").returncode == 2
    assert git(root, "diff", "--cached") == ""


def test_an_empty_id_restores_nothing(crew, boss):
    boss.delegate("backend").write("a.py").end("done")
    (crew.root / "a.py").write_text("mine")
    assert work(crew.root, "restore", "").returncode == 2
    assert (crew.root / "a.py").read_text() == "mine"


def test_a_project_in_a_subfolder_checkpoints_only_itself(crew, tmp_path):
    top = tmp_path / "mono"
    git(tmp_path, "init", "-q", top)
    inner = crew.at(shutil.copytree(crew.root, top / "service", ignore=shutil.ignore_patterns(".git")))
    git(top, "add", "-A")
    git(top, "commit", "-qm", "All")
    (top / "outside.txt").write_text("not the crew's")
    inner.conversation().delegate("backend").write("a.py").end()
    (saved,) = checkpoints(inner.root)
    assert git(top, "diff", "--name-only", "HEAD", saved) == "service/a.py"
    (inner.root / "a.py").unlink()
    work(inner.root, "restore", saved)
    assert (inner.root / "a.py").exists()
    assert "mono.work/one/service" in work(inner.root, "start", "one").stdout


@pytest.fixture
def unit(crew, tmp_path):
    configure(crew.root, budget="lean")
    assert work(crew.root, "start", "export").returncode == 0
    return crew.at(tmp_path / "p.work/export")


def test_a_worktree_is_one_unit_with_its_own_state(crew, boss, unit):
    boss.delegate("backend").end()
    unit.conversation().delegate("backend").write("a.py").end()
    unit.conversation(command="plan-epic").delegate("research").end()
    assert (crew.used, unit.used) == (1, 2)
    assert (unit.root / ".opencode/node_modules").is_dir(), "without it, OpenCode 1 stalls offline"
    assert "lean, 2 of 10" in unit.view.read_text()
    (listed,) = json.loads(work(crew.root, "list", "--json").stdout)["units"]
    assert listed.items() >= {"name": "export", "branch": "work/export", "uncommitted": 1, "used": 2}.items()
    assert git(crew.root, "show", "refs/ocrew/checkpoints/work/export:a.py") == "written"
    boss.tool("crew_escalate", **ESCALATION, paths=["shared"])
    with pytest.raises(Refused, match="freezes"):
        unit.conversation().delegate("backend").write("shared/x.py")
    for wrong in (["export"], ["../up"], ["other", "--from", "nowhere"]):
        assert work(crew.root, "start", *wrong).returncode == 2


def test_finishing_never_discards_work(crew, unit):
    def refused(message):
        done = work(crew.root, "finish", "export")
        assert (done.returncode, message in done.stderr) == (1, True), done.stderr

    author = unit.conversation().delegate("backend").write("a.py")
    refused("still working")
    author.end()
    refused("uncommitted work: a.py")
    git(unit.root, "add", "a.py")
    git(unit.root, "commit", "-qm", "Add a")
    refused("commits that main lacks")
    git(crew.root, "merge", "--squash", "work/export")
    git(crew.root, "commit", "-qm", "Squashed")
    git(unit.root, "switch", "-q", "--detach")
    git(unit.root, "commit", "-qm", "Loose", "--allow-empty")
    refused("on no branch")
    git(unit.root, "switch", "-q", "work/export")
    (unit.root / ".env").write_text("ONLY=here")
    refused("only copy of ignored files: .env.")
    shutil.copy(unit.root / ".env", crew.root)
    unit.view.write_text(unit.view.read_text() + "Remember the index.\n")
    assert work(unit.root, "finish").returncode == 0
    assert not unit.root.parent.exists()
    assert git(crew.root, "branch", "--list", "work/*") == ""
    assert "Remember the index." in crew.view.read_text()


def test_an_installed_folder_that_git_does_not_ignore_is_not_work(crew, unit):
    put(
        unit.root,
        {"env/pyvenv.cfg": "", "env/lib/a.py": "", "web/bower_components/b.js": "", "web/mine.js": ""},
    )
    (listed,) = json.loads(work(crew.root, "list", "--json").stdout)["units"]
    assert listed["uncommitted"] == 1
    assert "uncommitted work: web/mine.js." in work(crew.root, "finish", "export").stderr
    (unit.root / "web/mine.js").unlink()
    assert work(crew.root, "finish", "export").returncode == 0 and not unit.root.exists()


def test_a_kept_branch_can_be_started_again(crew, unit):
    git(unit.root, "commit", "-qm", "Unmerged", "--allow-empty")
    shutil.rmtree(unit.root)
    assert "(deleted)" in work(crew.root).stdout
    assert work(crew.root, "finish", "export", "--keep-branch").returncode == 0
    assert work(crew.root, "start", "export", "--from", "work/export").returncode == 2
    work(crew.root, "start", "export")
    assert git(unit.root, "log", "-1", "--format=%s") == "Unmerged"


def test_work_does_not_start_where_the_crew_is_not_committed(crew):
    git(crew.root, "rm", "-q", "--cached", ".opencode/plugins/ocrew.js")
    git(crew.root, "commit", "-qm", "Without the plugin")
    assert "would run unguarded" in work(crew.root, "start", "export").stderr
