"""The answer `forge`: which files a project gets, what `adopt` finds, and moving to another forge."""

import copier
import pytest
import yaml

from ocrew.forge.health import check_forge
from ocrew.forge.keys import token_variables
from ocrew.forge.location import locate, locate_server
from ocrew.forge.workflows import jobs_in
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.project.origin import parse_remote
from tests.adoption.repos import write_files
from tests.support.fleet import action, append, commit_all, replace, run, snapshot, sync
from tests.support.projects import copy_template, git
from tests.support.released import project_from_0_1_0

GITHUB = "https://github.com"
TESTS = "on: [push, pull_request]\njobs:\n  unit:\n    runs-on: {label}\n    steps: [{{run: go test -v .}}]\n"


def answers(root):
    return yaml.safe_load((root / ".copier-answers.yml").read_text())


def forge_files(root):
    return {path for path in snapshot(root) if path.startswith((".forgejo/", ".github/", ".gitea/"))}


def adopted(root, origin, files=None, *options):
    git(root, "init", "-q")
    git(root, "remote", "add", "origin", origin)
    write_files(root, files or {})
    status, output = run("adopt", root, *options)
    assert status == 0, output
    assert all((root / path).read_text() == text for path, text in (files or {}).items())
    return output


@pytest.mark.parametrize(
    ("address", "forge", "url"),
    [
        ("https://me:secret@GitHub.com/acme/shop.git", "github", GITHUB),
        ("git@github.com:acme/shop.git", "github", GITHUB),
        ("ssh://git@ssh.github.com:443/acme/shop", "github", GITHUB),
        ("git@github.com-work:acme/shop.git", "github", GITHUB),
        ("github-work:acme/shop", "github", GITHUB),
        ("git@github.example.test:acme/shop.git", "github", "https://github.example.test"),
        ("https://acme.ghe.com/acme/shop/", "github", "https://acme.ghe.com"),
        ("https://github.com.example.test/acme/shop", "github", "https://github.com.example.test"),
        ("http://forge:3000/git/acme/shop.git", "forgejo", "http://forge:3000/git"),
        ("git@gitlab.com:acme/shop.git", "none", "https://gitlab.com"),
    ],
)
def test_a_remote_tells_its_forge(address, forge, url):
    assert parse_remote(address) == (forge, url, "acme/shop")


@pytest.mark.parametrize(
    "address", ["/srv/acme/shop.git", "../acme/shop", "github/acme/shop", "work:acme/shop"]
)
def test_a_folder_or_an_unknown_alias_tells_nothing(address):
    assert parse_remote(address) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("origin", "options", "forge", "url"),
    [
        ("git@github.com:acme/shop.git", [], "github", GITHUB),
        ("git@gitlab.com:acme/shop.git", [], "none", ""),
        ("git@git.example.test:acme/shop.git", ["-dforge=github"], "github", "https://git.example.test"),
        ("git@github.com:acme/shop.git", ["-dforge=none"], "none", ""),
        ("git@github.com:acme/shop.git", ["-dforge_url=https://a.test"], "forgejo", "https://a.test"),
    ],
)
def test_adopt_follows_origin_unless_it_is_told_otherwise(tmp_path, origin, options, forge, url):
    adopted(tmp_path, origin, {}, *options)
    assert (answers(tmp_path)["forge"], answers(tmp_path)["forge_url"]) == (forge, url)
    assert [path.split("/")[0] for path in forge_files(tmp_path)] == [f".{forge}"] * (
        0 if forge == "none" else 7
    )
    assert sync(tmp_path)[1]["status"] == "current"


def test_the_owner_s_workflows_and_templates_are_not_doubled(tmp_path):
    own = {
        ".github/workflows/python.yaml": "\ufeff" + TESTS.format(label="ubuntu-latest"),
        ".github/workflows/pypi.yml": "on: {push: {tags: ['*']}}\njobs: {up: {steps: [{run: uv publish}]}}\n",
        ".github/workflows/broken.yml": "a: [",
        ".github/PULL_REQUEST_TEMPLATE.md": "Mine.\n",
        ".github/ISSUE_TEMPLATE/epic.yml": "name: Epic\n",
    }
    adopted(tmp_path, f"{GITHUB}/acme/shop", own)
    added = {"workflows/crew.yml", "ISSUE_TEMPLATE/escalation.md", "ISSUE_TEMPLATE/implementation.md"}
    assert forge_files(tmp_path) - own.keys() == {f".github/{path}" for path in added}
    assert sync(tmp_path)[1]["status"] == "current"
    sync(tmp_path, "-d", "forge_skip=[workflows/release.yml, pull_request_template.md]")
    assert (tmp_path / ".github/workflows/ci.yml").exists()
    assert "give a list" in run("sync", tmp_path, "-d", "forge_skip=[workflows/crew.yml]")[1]

    agents = tmp_path / ".opencode/agents"
    assert action(agents / "devops.md", "edit", ".github/workflows/ci.yml") == "allow"
    assert action(agents / "devops.md", "edit", ".github/workflows/crew.yml") == "deny"
    assert action(agents / "backend.md", "edit", ".github/workflows/ci.yml") == "deny"


def test_a_workflow_that_neither_tests_nor_releases_replaces_nothing(tmp_path):
    own = (
        "on: pull_request\njobs: {a: {runs-on: ubuntu-latest, steps: [{run: test -f a}, {uses: b/c@latest}]}}"
    )
    adopted(tmp_path, f"{GITHUB}/acme/shop", {".github/workflows/labels.yml": own})
    assert len(forge_files(tmp_path)) == 8


@pytest.mark.parametrize("label", ["docker", "ubuntu-latest", "${{ matrix.os }}"])
@pytest.mark.parametrize("folder", [".gitea", ".github"])
def test_forgejo_goes_on_running_workflows_that_are_in_another_folder(tmp_path, folder, label):
    """Forgejo reads only the first of its three folders that exists."""
    adopted(tmp_path, "https://a.test/acme/shop", {f"{folder}/workflows/t.yml": TESTS.format(label=label)})
    (job,) = yaml.safe_load((tmp_path / folder / "workflows/crew.yml").read_text())["jobs"].values()
    assert job.get("if") == {".gitea": None, ".github": "github.server_url != 'https://github.com'"}[folder]
    assert check_forge(tmp_path).level == "ok"
    workflows = {path for path in forge_files(tmp_path) if "/workflows/" in path}
    assert workflows == {f"{folder}/workflows/{name}.yml" for name in ("t", "crew", "release")}


@pytest.mark.slow
def test_workflows_that_0_1_0_switched_off_are_found_and_run_again(tmp_path):
    root = project_from_0_1_0(tmp_path)
    write_files(root, {".github/workflows/t.yml": TESTS.format(label="ubuntu-latest")})
    assert check_forge(root).detail.endswith("ocrew sync -d workflow_folder=.github")
    assert sync(root, "-d", "workflow_folder=.github")[0] == 0
    assert not (root / ".forgejo/workflows").exists() and check_forge(root).level == "ok"
    assert "SHOP: one" in (root / ".github/workflows/ci.yml").read_text()


@pytest.mark.parametrize(
    ("origin", "sign", "forge", "reason"),
    [
        ("/srv/shop.git", ".github/workflows/t.yml", "github", "the repository has .github"),
        ("work:acme/shop", ".github/CODEOWNERS", "github", "the repository has .github"),
        ("file:///srv/shop", ".gitea/workflows/t.yml", "forgejo", "the repository has .gitea"),
        ("../shop", "README.md", "none", "origin is a folder"),
        ("git@code.example.test:acme/shop", ".gitlab-ci.yml", "none", "has .gitlab-ci.yml"),
        ("git@code.example.test:acme/shop", ".github/CODEOWNERS", "forgejo", "https://code.example.test"),
        ("work:acme/shop", "README.md", "forgejo", "nothing here names a forge"),
        ("git@codeberg.org:acme/shop", ".gitlab-ci.yml", "forgejo", None),
    ],
)
def test_a_forge_that_origin_does_not_tell_is_guessed_aloud(tmp_path, origin, sign, forge, reason):
    output = " ".join(adopted(tmp_path, origin, {sign: "on: push\n"}).split())
    assert answers(tmp_path)["forge"] == forge
    assert (f"forge is {forge}, because" in output) == bool(reason)
    assert reason is None or reason in output


def test_a_forge_that_was_chosen_is_no_guess(tmp_path):
    assert "because" not in adopted(tmp_path, "/srv/shop.git", {".github/a": ""}, "-dforge=github")


@pytest.mark.slow
def test_changing_the_answer_moves_the_files_with_their_hand_edits(tmp_path):
    root = project_from_0_1_0(tmp_path)
    git(root, "remote", "add", "origin", "git@github.com:acme/shop.git")
    append(root / ".forgejo/ISSUE_TEMPLATE/epic.md", "\n## Budget\n")
    (root / ".forgejo/pull_request_template.md").unlink()
    write_files(root, {".forgejo/workflows/deploy.yml": "on: push\n"})
    sync(root)
    assert answers(root)["forge"] == "forgejo" and not (root / ".github").exists()
    assert check_forge(root).detail.endswith("ocrew sync -d forge=github")

    status, report = sync(root, "-d", "forge=github")
    assert status == 0 and "deploy.yml" in str(report["notes"]), report
    assert {path for path in forge_files(root) if path.startswith(".forgejo")} == {
        ".forgejo/workflows/deploy.yml"
    }
    workflow = (root / ".github/workflows/ci.yml").read_text()
    assert "SHOP: one" in workflow and '"ubuntu-latest"' in workflow and "permissions:" in workflow
    assert "## Budget" in (root / ".github/ISSUE_TEMPLATE/epic.md").read_text()
    assert not (root / ".github/pull_request_template.md").exists()
    assert locate(root) == ("github", GITHUB, "acme/shop") and check_forge(root).level == "ok"

    replace(root / ".copier-answers.yml", "forge: github", "forge: forgejo")
    assert sync(root)[0] == 0 and not (root / ".github").exists()
    workflow = (root / ".forgejo/workflows/ci.yml").read_text()
    assert "SHOP: one" in workflow and '"docker"' in workflow and answers(root)["forge_url"] == ""

    assert sync(root, "-d", "forge=none")[1]["status"] == "conflict"
    assert "SHOP: one" in (root / ".forgejo/workflows/ci.yml").read_text()


def test_an_address_on_github_moves_the_project_there(tmp_path):
    adopted(tmp_path, "https://old.example.test/team/shop.git")
    assert sync(tmp_path, "-d", f"forge_url={GITHUB}", "-d", "forge_repo=acme/shop")[0] == 0
    assert locate(tmp_path) == ("github", GITHUB, "acme/shop")
    assert (tmp_path / ".github/workflows/crew.yml").exists() and not (tmp_path / ".forgejo").exists()
    assert sync(tmp_path)[1]["status"] == "current"


def test_a_move_leaves_the_old_server_and_doubles_nothing(tmp_path):
    own = {".github/workflows/ci.yml": TESTS.format(label="ubuntu-latest")}
    adopted(tmp_path, "https://old.example.test/team/shop.git", own)
    commit_all(tmp_path)
    assert sync(tmp_path, "-d", "forge=github")[0] == 0
    assert (answers(tmp_path)["forge_url"], answers(tmp_path)["forge_repo"]) == (GITHUB, "")
    assert (tmp_path / ".github/workflows/ci.yml").read_text() == own[".github/workflows/ci.yml"]
    assert not (tmp_path / ".forgejo").exists() and check_forge(tmp_path).level == "warn"


@pytest.mark.parametrize(
    ("stored", "origin", "remedy"),
    [
        ("forge: github\nforge_url: https://git.a.test", "git@git.a.test:acme/shop.git", None),
        ("forge: none", f"{GITHUB}/acme/shop", None),
        ("forge_url: ''", "git@gitlab.com:acme/shop.git", "-d forge=none"),
        (
            "forge_url: ''",
            "git@github.a.test:acme/shop",
            "-d forge=github -d forge_url=https://github.a.test",
        ),
        (f"forge_url: {GITHUB}", f"{GITHUB}/acme/shop", "-d forge=github"),
        ("forge_url: https://a.test", "https://b.test/acme/shop", "-d forge_url=https://b.test"),
        ("forge_url: https://a.test\nforge_repo: up/shop", "https://a.test/me/shop", "-d forge_repo=me/shop"),
    ],
)
def test_doctor_compares_origin_with_the_answers(tmp_path, stored, origin, remedy):
    git(tmp_path, "init", "-q")
    git(tmp_path, "remote", "add", "origin", origin)
    write_files(tmp_path, {".copier-answers.yml": stored})
    _, level, detail = check_forge(tmp_path)
    assert level == ("warn" if remedy else "ok")
    assert remedy is None or detail.endswith(f"ocrew sync {remedy}")


def test_a_token_is_for_one_kind_of_server(tmp_path, monkeypatch):
    enterprise = "https://git.example.test"
    assert token_variables("github", GITHUB) == ("GH_TOKEN", "GITHUB_TOKEN")
    assert "GITHUB_TOKEN" not in token_variables("github", enterprise)
    monkeypatch.setenv("GITHUB_SERVER_URL", enterprise)
    assert "GITHUB_TOKEN" in token_variables("github", enterprise)
    assert "GITHUB_TOKEN" not in token_variables("github", GITHUB)

    git(tmp_path, "init", "-q")
    git(tmp_path, "config", "ocrew.forge", enterprise)
    write_files(tmp_path, {".copier-answers.yml": f"forge: github\nforge_url: {enterprise}"})
    with pytest.raises(OcrewError, match="GH_ENTERPRISE_TOKEN was not sent"):
        locate(tmp_path)
    with pytest.raises(OcrewError, match="is GitHub"):
        write_files(tmp_path, {".copier-answers.yml": "forge: forgejo"})
        locate(tmp_path, url=GITHUB)


def test_a_fleet_s_server_is_named_in_several_ways(monkeypatch):
    assert locate_server("github")[:2] == locate_server("https://api.github.com/")[:2] == ("github", GITHUB)
    assert locate_server("https://git.a.test").kind == "forgejo"
    monkeypatch.setenv("GH_HOST", "git.a.test")
    assert (
        locate_server("")
        == locate_server("https://git.a.test/api/v3")
        == ("github", "https://git.a.test", "")
    )


@pytest.mark.parametrize(
    ("event", "job", "expected"),
    [
        ("pull_request", "{strategy: {matrix: {v: [a, 2]}}}", [(("v", "a"),), (("v", "2"),)]),
        ("{pull_request: {branches: ['ma*']}}", "{}", [()]),
        ("{pull_request: {branches: ['*', '!main']}}", "{}", "into main"),
        ("{pull_request: {paths: [src]}}", "{}", "certain paths"),
        ("{pull_request: {types: [opened]}}", "{}", "every push"),
        ("[push, pull_request_review]", "{}", "does not run on pull requests"),
        ("pull_request", "{name: 'On ${{ matrix.os }}'}", "name is not known"),
        ("pull_request", "{strategy: {matrix: {include: [{v: 1}]}}}", "name is not known"),
        ("pull_request", "{uses: ./other.yml}", "name is not known"),
    ],
)
def test_only_a_job_that_always_reports_under_a_known_name_can_be_required(event, job, expected):
    found = list(jobs_in("ci.yml", f"on: {event}\njobs:\n  test: {job}\n", "main"))
    if isinstance(expected, str):
        assert expected in found[0].doubt
    else:
        assert [(one.job.matrix, one.doubt) for one in found] == [(matrix, "") for matrix in expected]


@pytest.mark.slow
@pytest.mark.parametrize("forge", ["github", "none"])
def test_stock_copier_gives_the_same_files(tmp_path, forge):
    template = copy_template(tmp_path / "template")
    copier.run_copy(str(template), tmp_path / "stock", {"forge": forge}, defaults=True, quiet=True)
    assert run("new", tmp_path / "own", "--defaults", "-d", f"forge={forge}")[0] == 0
    stock, own = (snapshot(tmp_path / name) for name in ("stock", "own"))
    assert forge_files(tmp_path / "stock") == forge_files(tmp_path / "own")
    assert all(stock[path] == own[path] for path in forge_files(tmp_path / "own"))
    assert run("check", tmp_path / "own")[0] == 0
