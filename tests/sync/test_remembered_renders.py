"""Renders are kept in the person's cache folder, and never outlive what they were made from."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from ocrew_sync.rendering import memory
from tests.support.fleet import BACKEND, append, commit_all, replace, run, snapshot, sync
from tests.support.projects import copy_template, git

pytestmark = pytest.mark.slow


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/ocrew/renders"


@pytest.fixture
def template(tmp_path):
    """Without git, so that no new commit tells one version from the next."""
    folder = copy_template(tmp_path / "template")
    shutil.rmtree(folder / ".git", ignore_errors=True)
    return folder


@pytest.fixture
def app(cache, template, tmp_path):
    assert run("new", tmp_path / "app", "--template", template)[0] == 0
    assert sync(tmp_path / "app")[0] == 0
    return tmp_path / "app"


def test_a_second_run_needs_no_slow_import_and_still_proves_the_denies(app):
    append(app / ".opencode/opencode.json", '{"agent": {"build": {"permission": {"bash": "allow"}}}}')
    slow = (
        "{'jinja2', 'yaml', 'copier', 'tempfile', 'inspect', 'multiprocessing', 'ocrew_guard.core.settings'}"
    )
    code = f"import sys, ocrew.cli; print(ocrew.cli.main(['sync', '--check']), {slow} & sys.modules.keys())"
    done = subprocess.run([sys.executable, "-c", code], cwd=app, capture_output=True, text=True)
    assert "conflict" in done.stdout
    assert done.stdout.endswith("1 set()\n")


@pytest.mark.parametrize(
    ("source", "made"),
    [
        ("template/prompts/shared.md", BACKEND),
        ("guard/ocrew_guard/core/errors.py", ".ocrew/guard/source.txt"),
        ("template/project/AGENTS.md.jinja", "AGENTS.md"),
    ],
)
def test_a_change_to_any_file_of_the_template_arrives(app, template, source, made):
    append(template / source, "# A new line\n")
    assert sync(app)[0] == 0
    assert "# A new line\n" in (app / made).read_text()


@pytest.mark.parametrize("clock", ["fine", "coarse"])
def test_an_edit_that_keeps_the_size_and_the_date_arrives(app, template, cache, monkeypatch, clock):
    if clock == "fine":
        monkeypatch.setattr(memory, "COARSEST_CLOCK_NS", 0)
    else:
        frozen = (1, 1, time.time_ns(), time.time_ns() + 10**12)
        monkeypatch.setattr(memory, "_stamp", lambda _: frozen)
    shutil.rmtree(cache)
    assert sync(app)[0] == 0
    source = template / "template/project/AGENTS.md.jinja"
    status = source.stat()
    replace(source, "Plans are", "Plots are")
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sync(app)[0] == 0
    assert "Plots are" in (app / "AGENTS.md").read_text()


def test_a_tag_that_was_moved_gives_the_new_files(project, fork, cache):
    assert sync(project, "--template", f"file://{fork}", "--ref", "v1.0.0")[0] == 0
    append(fork / "template/prompts/shared.md", "A new line.\n")
    git(fork, "tag", "-d", "v1.0.0")
    commit_all(fork, "v1.0.0")
    assert sync(project)[0] == 0
    assert "A new line." in (project / BACKEND).read_text()


def test_a_file_that_was_missing_is_noticed_when_it_appears(app, template):
    append(template / "template/project/AGENTS.md.jinja", "{% include 'extra.md' ignore missing %}")
    assert sync(app)[0] == 0
    (template / "extra.md").write_text("An extra line.\n")
    assert sync(app)[0] == 0
    assert "An extra line." in (app / "AGENTS.md").read_text()


def test_other_answers_give_what_an_empty_cache_gives(app, cache, template, tmp_path):
    answers = ("--template", template, "-d", "stack=[go]", "-d", "forge=github")
    assert run("new", tmp_path / "warm/other", *answers)[0] == 0
    shutil.rmtree(cache)
    assert run("new", tmp_path / "cold/other", *answers)[0] == 0
    assert snapshot(tmp_path / "warm/other") == snapshot(tmp_path / "cold/other")


def test_a_damaged_memory_is_not_used(app, cache):
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes().replace(b": deny", b": ask "))
    assert sync(app)[1]["status"] == "current"


def test_a_relative_cache_folder_is_not_taken_from_the_clone(app, monkeypatch):
    monkeypatch.chdir(app)
    monkeypatch.setenv("XDG_CACHE_HOME", ".cache")
    assert sync(app)[0] == 0
    assert not (app / ".cache").exists()


def test_a_refused_answer_does_not_reach_the_cache(app, cache):
    assert run("sync", app, "-d", "forge_url=https://me:hunter2@forge.example.test")[0] == 2
    assert all(b"hunter2" not in file.read_bytes() for file in cache.iterdir())


def test_only_the_latest_templates_are_kept(app, cache, monkeypatch):
    monkeypatch.setattr(memory, "MOST_TEMPLATES_ON_DISK", 1)
    (first,) = cache.iterdir()
    assert sync(app, "--template", "builtin")[0] == 0
    assert len(list(cache.iterdir())) == 1
    assert not first.exists()
