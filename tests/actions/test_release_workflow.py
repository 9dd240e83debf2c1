"""release.yml under act, against Gitea. No image is built: `docker` is a script that records its calls."""

import os

import pytest

from ocrew_guard.ci.release import notes
from ocrew_guard.core.project import Project
from tests.actions.history import commit, step
from tests.support.act import act
from tests.support.gitea import running_gitea, running_proxy
from tests.support.opencode import wait_until
from tests.support.projects import git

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


def test_tags_become_images_and_releases(gitea, project, tmp_path):
    repository = f"{gitea.organisation()}/My-App"
    gitea.api("POST", f"/orgs/{repository.split('/')[0]}/repos", name="My-App", private=True)
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)

    def release(tag, **secrets):
        git(project, "tag", "--force", tag)
        git(project, *gitea.git_options(), "push", "-q", f"{gitea.url}/{repository}.git", "main", tag)
        wait_until(lambda: not gitea.api("GET", f"/repos/{repository}")["empty"])
        (tmp_path / "docker.log").write_text("")
        env = {"GITHUB_SERVER_URL": gitea.url, "GITHUB_REPOSITORY": repository}
        secrets["GITHUB_TOKEN"] = gitea.token
        done = act(project, "release.yml", "push", {"ref": f"refs/tags/{tag}"}, secrets, env, [tmp_path])
        releases = {one["tag_name"]: one for one in gitea.api("GET", f"/repos/{repository}/releases")}
        assert (done.returncode == 0) == (tag in releases), done.stdout
        return releases.get(tag), (tmp_path / "docker.log").read_text().splitlines(), done.stdout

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
