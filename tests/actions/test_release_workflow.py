"""release.yml under act, against Gitea. No image is built: `docker` is a script that records its calls."""

import json
import os

import pytest

from ocrew_guard.ci.release import notes
from ocrew_guard.core.project import Project
from tests.actions.history import commit, step
from tests.support.act import act, actionlint
from tests.support.gitea import running_gitea, running_proxy
from tests.support.github.driver import running_github
from tests.support.opencode import wait_until
from tests.support.projects import git, make_project

DOCKER = """#!/bin/sh
echo "$*" >> "$0.log"
case $1 in
  login) cat > "$0.stdin" ;;
  build) ! grep -q BROKEN Dockerfile ;;
esac
"""


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


def test_tags_become_images_and_releases(gitea, project, tmp_path, docker):
    repository = f"{gitea.organisation()}/My-App"
    gitea.api("POST", f"/orgs/{repository.split('/')[0]}/repos", name="My-App", private=True)

    def release(tag, **secrets):
        git(project, "tag", "--force", tag)
        git(project, *gitea.git_options(), "push", "-q", f"{gitea.url}/{repository}.git", "main", tag)
        wait_until(lambda: not gitea.api("GET", f"/repos/{repository}")["empty"])
        docker.write_text("")
        env = {"GITHUB_SERVER_URL": gitea.url, "GITHUB_REPOSITORY": repository}
        secrets["GITHUB_TOKEN"] = gitea.token
        event = {"ref": f"refs/tags/{tag}", "repository": gitea.api("GET", f"/repos/{repository}")}
        done = act(project, "release.yml", "push", event, secrets, env, [tmp_path])
        releases = {one["tag_name"]: one for one in gitea.api("GET", f"/repos/{repository}/releases")}
        assert (done.returncode == 0) == (tag in releases), done.stdout
        return releases.get(tag), docker.read_text().splitlines(), done.stdout

    published, calls, _ = release("v1.0.0")
    assert published["body"].startswith("- ") and not published["prerelease"] and calls == []
    assert "exists already" in release("v1.0.0")[2]

    commit(project, {"Dockerfile": "FROM scratch\n"}, "Add an image")
    published, calls, log = release("v1.1.0")
    assert published is None and calls == [] and "write:package" in log

    published, calls, _ = release("v1.1.0", PACKAGE_TOKEN="package-token")
    registry = gitea.url.removeprefix("http://")
    image = f"{registry}/{repository.lower()}"
    assert published["body"] == "- Add an image"
    assert calls[2:] == [f"push {image}:1.1.0", f"push {image}:latest", f"logout {registry}"]
    assert (tmp_path / "docker.stdin").read_text() == "package-token" and "package-token" not in str(calls)

    for tag, version in (("v2.0.0-rc.1+7", "2.0.0-rc.1-7"), ("v1.0.1", "1.0.1")):
        published, calls, log = release(tag, PACKAGE_TOKEN="package-token")
        assert published, log
        assert calls[2:-1] == [f"push {image}:{version}"] and published["prerelease"] == ("rc" in tag)

    commit(project, {"Dockerfile": "BROKEN\n"})
    published, calls, _ = release("v3.0.0", PACKAGE_TOKEN="package-token")
    assert published is None and [call.split()[0] for call in calls] == ["login", "build", "logout"]


def test_a_server_error_is_retried_and_a_refusal_is_red(gitea, project):
    answers = [(500, {}, b"busy"), (201, {}, b"{}"), (403, {}, b"no access")]
    with running_proxy(gitea.url) as forge:
        forge.fault = lambda *_: answers.pop(0)
        names = {"GITHUB_SERVER_URL": forge.url, "GITHUB_REPOSITORY": "a/b", "GITHUB_REF_NAME": "v1"}
        env = os.environ | names | {"RELEASE_TOKEN": "job-token"}
        assert "Published" in step(project, "release", env=env).stdout
        refused = step(project, "release", env=env)
    assert refused.returncode == 1 and "403" in refused.stderr and "job-token" not in refused.stderr


def test_notes_come_from_the_changelog(project):
    text = (
        "# Changes\n## [1.2.0-rc.1]\nno\n## 11.2.0\nno\n## [1.2.0] - today\n### Added\n- It\n\n## 1.1.0\nno\n"
    )
    commit(project, {"CHANGELOG.md": text.replace("\n", "\r\n")})
    assert notes(Project(str(project)), "v1.2.0") == "### Added\n- It"


@pytest.fixture
def docker(tmp_path):
    """The log of its calls."""
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    return tmp_path / "docker.log"


@pytest.mark.slow
def test_on_github_the_job_s_token_pushes_to_ghcr_and_releases(tmp_path, docker):
    project = make_project(tmp_path / "p", forge="github")
    assert actionlint(project) == ""
    commit(project, {"Dockerfile": "FROM scratch\n"})
    git(project, "tag", "v1.0.0")
    (tmp_path / "hub").mkdir()
    with running_github(tmp_path / "hub") as github:
        github.api("POST", "/user/repos", name="My-App")
        env = {"GITHUB_API_URL": f"{github.url}/api/v3", "GITHUB_REPOSITORY": "owner/My-App"}
        for expected in ("Published the release", "exists already"):
            secrets = {"GITHUB_TOKEN": github.token}
            done = act(project, "release.yml", "push", {"ref": "refs/tags/v1.0.0"}, secrets, env, [tmp_path])
            assert done.returncode == 0 and expected in done.stdout, done.stdout
        assert [one["tag_name"] for one in github.api("GET", "/repos/owner/My-App/releases")] == ["v1.0.0"]
        assert (tmp_path / "docker.stdin").read_text() == github.token
    assert "push ghcr.io/owner/my-app:1.0.0" in docker.read_text().splitlines()


@pytest.mark.parametrize(
    ("settings", "page", "registry"),
    [
        ({"forge_url": "https://forge.example.test"}, "", "forge.example.test"),
        ({}, "https://Forge.example.test:8443/git/a/b", "forge.example.test:8443"),
        (
            {"forge_url": "https://upstream.example.test"},
            "https://fork.example.test/a/b",
            "fork.example.test",
        ),
        ({"forge": "github"}, "https://git.example.test/a/b", "containers.git.example.test"),
    ],
)
def test_an_image_is_named_for_the_forge_s_own_address(project, tmp_path, docker, settings, page, registry):
    assert push_image(project, tmp_path, settings, {"html_url": page, "private": False}).returncode == 0
    calls = docker.read_text()
    assert f"login {registry} " in calls and f"push {registry}/a/b:1-rc" in calls and "internal" not in calls


@pytest.mark.parametrize(
    ("forge", "repository", "public_image", "is_pushed"),
    [
        ("forgejo", {"private": True, "owner": {"visibility": "public"}}, "", False),
        ("forgejo", {"private": True, "owner": {"visibility": "limited"}}, "false", False),
        ("forgejo", {}, "", False),
        ("forgejo", {"private": True, "owner": {"visibility": "public"}}, "true", True),
        ("forgejo", {"private": True, "owner": {"visibility": "private"}}, "", True),
        ("github", {"private": True}, "", True),
    ],
)
def test_a_private_repository_s_image_reaches_no_outsider(
    project, tmp_path, docker, forge, repository, public_image, is_pushed
):
    docker.write_text("")
    done = push_image(project, tmp_path, {"forge": forge}, repository, PUBLIC_IMAGE=public_image)
    assert (done.returncode == 0, "push " in docker.read_text()) == (is_pushed, is_pushed)
    assert is_pushed or "PUBLIC_IMAGE" in done.stdout + done.stderr


def push_image(project, tmp_path, settings, repository, **variables):
    file = project / ".ocrew/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
    (project / "Dockerfile").write_text("FROM scratch\n")
    (tmp_path / "event.json").write_text(json.dumps({"repository": repository}))
    env = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_SERVER_URL": "http://internal:3000",
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
        "GITHUB_REPOSITORY": "a/b",
        "GITHUB_REF_NAME": "v1-rc",
        "PACKAGE_USER": "a",
        "PACKAGE_TOKEN": "package-token",
    }
    return step(project, "image", env=env | variables)
