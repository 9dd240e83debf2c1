"""Files and guard settings that a house ships."""

import json

import pytest

from tests.house.samples import AWKWARD, SKILL, typed, write_house
from tests.support.fleet import replace, run, snapshot, sync


def ship(project, path, text):
    return sync(project, *typed(house_files=[{"path": path, "text": text}]))


def test_a_file_arrives_as_it_is_merges_and_is_withdrawn(project):
    text = f"{AWKWARD}\none\ntwo\nthree\nfour\n"
    assert ship(project, SKILL, text)[0] == 0
    assert (project / SKILL).read_text() == text
    replace(project / SKILL, "one", "ours")
    assert ship(project, SKILL, text.replace("four", "theirs"))[0] == 0
    assert (project / SKILL).read_text() == f"{AWKWARD}\nours\ntwo\nthree\ntheirs\n"
    assert sync(project, "-dhouse_files=[]")[1]["status"] == "conflict"
    replace(project / SKILL, "ours", "one")
    assert (sync(project)[0], (project / SKILL).exists()) == (0, False)


def test_a_file_that_the_project_already_has_is_not_replaced(project):
    (project / "NOTES.md").write_text("Ours\n")
    assert ship(project, "NOTES.md", "Theirs\n")[1]["status"] == "conflict"
    assert (project / "NOTES.md").read_text() == "Ours\n"


def test_from_reads_a_file_or_a_folder_beside_the_house_file(project, tmp_path):
    entries = [
        {"path": ".opencode/skills/release", "from": "release"},
        {"path": "a.md", "from": "release/SKILL.md"},
    ]
    house = write_house(tmp_path / "house/house.yml", house_files=entries)
    (house.parent / "release").mkdir()
    (house.parent / "release/SKILL.md").write_bytes(b"\xef\xbb\xbf{{ x }}\r\n")
    (house.parent / "release/tag.sh").touch(0o755)
    assert sync(project, "--data-file", house)[0] == 0
    assert (project / SKILL).read_bytes() == (project / "a.md").read_bytes() == b"{{ x }}\n"
    assert (project / SKILL).with_name("tag.sh").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("../secret", "outside"),
        ("link", "outside"),
        (".git/config", "inside .git"),
        ("missing", "No such file"),
        ("image", "only UTF-8"),
    ],
)
def test_from_reads_nothing_else(tmp_path, source, cause):
    house = write_house(tmp_path / "house/house.yml", house_files=[{"path": "a.md", "from": source}])
    (tmp_path / "secret").write_text("x")
    (house.parent / "link").symlink_to(tmp_path / "secret")
    (house.parent / "image").write_bytes(b"\x89PNG")
    status, output = run("new", tmp_path / "p", "--data-file", house)
    assert (status, f"{house}:2: house_files: entry 1" in output, cause in output) == (2, True, True), output


@pytest.mark.parametrize(
    "path",
    [
        *("../a", "/tmp/a", "a/../../b", "a//b", "./a", "a/", "", "~/a", "a\\b", "C:a", "a\nb"),
        *(
            ".git/hooks/pre-commit",
            "sub/.GIT/config",
            ".git./config",
            ".ocrew/guard/x.py",
            ".OCREW/baseline.json",
        ),
        *(
            ".opencode/plugins/x.js",
            ".opencode/plugin/x.js",
            ".opencode/agent/x.md",
            ".opencode",
            "opencode.jsonc",
        ),
        *(".env", "AGENTS.md/x", ".opencode/commands", ".forgejo"),
    ],
)
def test_a_path_stays_in_the_project_and_out_of_the_guard(tmp_path, path):
    status, output = run("new", tmp_path / "p", *typed(house_files=[{"path": path, "text": "x"}]))
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "house_files: entry 1: " in output


@pytest.mark.slow
def test_no_file_of_the_template_can_be_a_house_file(project, tmp_path):
    """Stock Copier has only the validator to stop it."""
    for path in snapshot(project):
        output = run("new", tmp_path / "p", *typed(house_files=[{"path": path, "text": "x"}]))[1]
        assert f"house_files: entry 1: {path} " in output


def test_a_house_ships_its_own_workflow_in_place_of_the_templates(tmp_path):
    path = ".forgejo/workflows/ci.yml"
    answers = typed(forge_skip=["workflows/ci.yml"], house_files=[{"path": path, "text": "on: push\n"}])
    assert run("new", tmp_path / "p", *answers)[0] == 0
    assert (tmp_path / "p" / path).read_text() == "on: push\n"


def test_a_file_is_not_written_through_a_link_that_leaves_the_project(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (project / "docs").symlink_to(tmp_path / "outside")
    (project / "hooks").symlink_to(".git/hooks")
    (project / "tools").symlink_to(".ocrew/guard")
    for path in ("docs/a.md", "hooks/post-merge", "tools/os.py"):
        assert ship(project, path, "x")[0] != 0
        assert not (project / path).exists()


def test_settings_add_to_the_templates_and_keep_a_hand_edit(project):
    file = project / ".ocrew/settings.json"
    before = json.loads(file.read_text())
    replace(file, '"test_timeout": 1800', '"test_timeout": 7')
    settings = {"protected": ["vault/*"], "sandbox": {"mode": "required"}, "secrets": {"files": [AWKWARD]}}
    assert sync(project, *typed(settings=settings))[0] == 0
    before["protected"].append("vault/*")
    before["secrets"]["files"].append(AWKWARD)
    before["sandbox"]["mode"] = "required"
    assert json.loads(file.read_text()) == before | {"test_timeout": 7}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"protectd": ["a"]}, 'Did you mean "protected"?'),
        ({"protected": "vault/*"}, '"protected" must be a list'),
        ({"sandbox": {"mode": "on"}}, "must be one of"),
        ({"needs": 3}, '"needs" must be'),
        ({"committer": "qa"}, "follows from the other answers"),
    ],
)
def test_settings_that_the_guard_could_not_read_are_refused(tmp_path, settings, cause):
    house = write_house(tmp_path / "house.yml", settings=settings)
    status, output = run("new", tmp_path / "p", "--data-file", house)
    assert (status, f"{house}:1: settings: " in output, cause in output) == (2, True, True), output


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("deploy/app.yml", "a: 1\n---\nb: 2\n---\nc: 3\n"),
        ("deploy/chart.yaml", "a: 1\n{{- if .Values.b }}\nb: 2\n{{- end }}\nc: 3\n"),
        (".opencode/skills/ship/steps.json", '[\n"a: 1",\n"b: 2",\n"c: 3"\n]\n'),
        (".opencode/skills/ship/notes.md", "---\nA rule [a: 1\n- b: 2\n---\nc: 3\n"),
    ],
)
def test_a_file_that_is_no_map_of_keys_merges_by_line(project, path, text):
    assert ship(project, path, text)[0] == 0
    replace(project / path, "a: 1", "a: mine")
    updated = text.replace("c: 3", "c: new")
    assert ship(project, path, updated)[0] == 0
    assert (project / path).read_text() == updated.replace("a: 1", "a: mine")


def test_a_file_becomes_a_script_once_and_then_its_mode_is_the_owners(project):
    entry, script = {"path": "bin/ship", "text": "true\n"}, project / "bin/ship"
    sync(project, *typed(house_files=[entry]))
    sync(project, *typed(house_files=[entry | {"executable": True}]))
    assert script.stat().st_mode & 0o100
    script.chmod(0o644)
    assert sync(project)[1]["status"] == "current"
