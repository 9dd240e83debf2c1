"""Which files a command can read and change."""

import json
import os
import subprocess
import sys

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy import mirrors, scan
from ocrew_guard.sandbox import file_tools, folders, launch, proof, reach, toolchains
from ocrew_guard.sandbox.gateway_protocol import Abilities
from tests.guard.driver import Agent, configure, put
from tests.support.projects import git


def program(path, text):
    put(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def may_read(project, path, role="backend"):
    project = Project(str(project))
    return file_tools.may_read(project, role, file_tools.outside_path(project, str(path)))


def test_the_home_folder_and_other_repositories_are_closed(
    project, backend, home, disk, tmp_path, monkeypatch
):
    monkeypatch.setattr(toolchains, "SYSTEM", (*toolchains.SYSTEM, str(disk / "opt")))
    monkeypatch.setattr(toolchains, "FOLDERS_OF_SOURCE", (str(disk / "opt"),))
    names = (".pgpass", ".bash_history", ".config/gcloud/login.json", "Documents/tax", "code/other/notes")
    private = [home / name for name in names]
    private += [tmp_path / "other/notes", disk / "srv/other/notes", disk / "opt/team/other/notes"]
    put(home, dict.fromkeys(private, "TOKEN of the person\n"))
    put(disk, {"opt/team/other/.git/HEAD": "", "opt/tool/notes": "TOKEN of a tool\n"})

    found = backend.shell(f"grep -Rhs '^TOKEN of' ~ .. {disk} {tmp_path}")

    assert set(found.splitlines()) == {"TOKEN of a tool"}
    assert [
        path for path in (*private, home, disk / "opt", "/proc/1/environ") if may_read(project, path)
    ] == []
    assert may_read(project, disk / "opt/tool/notes") and may_read(project, "/usr/bin")


@pytest.mark.slow
def test_nothing_that_the_person_owns_or_later_runs_changes(backend, home, disk, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(disk / "cargo"))
    names = ("go/src/mine/a.go", "go/pkg/mod/dep/a.go", ".cache/huggingface/hub/model", ".bashrc", ".npmrc")
    names += (".cache/pre-commit/hook", ".local/share/uv/tools/ruff/run", ".pyenv/shims/python")
    owned = [*(home / name for name in names), disk / "cargo/registry/crate"]
    put(home, dict.fromkeys(owned, "mine\n"))

    for path in (*owned, *(f"~/{name}" for name in names)):
        backend.shell(f"echo changed > {path}")
    backend.shell(f"rm -rf ~/go ~/.cache/huggingface ~/.pyenv/ $CARGO_HOME {home}/go {home}/.cache/hugging*")

    assert {path.read_text() for path in owned} == {"mine\n"}


def test_caches_can_be_written_last_and_begin_with_the_persons(project, backend, home, disk, monkeypatch):
    monkeypatch.setenv("GOPATH", str(disk / "gopath"))
    put(disk, {"gopath/pkg/mod/dep/a.go": "package dep\n"})
    caches = "$GOPATH/pkg/mod $CARGO_HOME ~/.gradle/wrapper ~/.nuget ~/.cache/any ~/.unheard-of"

    assert backend.shell(f"for c in {caches}; do mkdir -p $c && echo x > $c/new; done") == ""
    assert Agent(project, "qa").shell(f"for c in {caches}; do cat $c/new; done") == "x\n" * 6
    assert backend.shell(f"cat {disk}/gopath/pkg/mod/dep/a.go") == "package dep\n"
    source = backend.shell("ls $GOPATH/pkg/mod/dep/a.go").strip()
    assert file_tools.outside_path(Project(str(project)), source) == str(disk / "gopath/pkg/mod/dep/a.go")
    assert may_read(project, source) and not (disk / "gopath/pkg/mod/new").exists()


def test_toolchains_work_wherever_they_are_installed(project, backend, home, disk, monkeypatch):
    reads_its_library = 'cat "$(dirname "$(readlink -f "$0")")/../lib/name"'
    prefixes = {"nvm": "home/.nvm/versions/node/v22", "conda": "data/miniforge", "pipx": "data/pipx/venvs/x"}
    prefixes |= {"linked": "data/real", "user": "home/.local"}
    for name, prefix in prefixes.items():
        program(disk / prefix / f"bin/from-{name}", reads_its_library)
        put(disk / prefix, {"lib/name": f"{name}\n"})
    (home / ".local/bin/from-pipx").symlink_to(disk / "data/pipx/venvs/x/bin/from-pipx")
    (home / "sdk-link").symlink_to(disk / "data/real")
    program(disk / "data/asdf/shims/from-asdf", f"cat {disk}/data/asdf/installs/name ~/.tool-versions")
    put(disk, {"data/asdf/installs/name": "asdf\n", "home/.tool-versions": "versions\n"})
    put(disk, {"data/python/lib/python3.12/os.py": "base\n", "data/private/lib/a": "private\n"})
    put(home, {".local/share/keyrings/login": "private\n"})
    put(project, {".venv/pyvenv.cfg": f"home = {disk}/data/python/bin\n"})
    put(project, {"venv/pyvenv.cfg": f"home = {disk}/data/private/bin\n"})
    on_path = [f"{disk}/{prefixes[name]}/bin" for name in ("nvm", "conda", "user")]
    on_path += [f"{home}/sdk-link/bin", f"{disk}/data/asdf/shims", str(home), f"{project}/.venv/bin"]
    monkeypatch.setenv("PATH", os.pathsep.join([*on_path, os.environ["PATH"]]))

    said = backend.shell(
        f"for n in {' '.join(prefixes)} asdf; do from-$n; done; cat {disk}/data/python/lib/*/os.py;"
        f"grep -rhs ^private {disk}/data {home}/.local; mkdir .venv/bin"
    )

    assert said.split() == [*prefixes, "asdf", "versions", "base"]


def test_scratch_space_is_shared_with_later_commands_and_the_read_tools(project, backend, home):
    put(home, {".claude/skills/pdf/run.sh": "skill\n", ".local/share/opencode/tool-output/1": "long\n"})
    backend.shell("echo started > /tmp/ocrew-test-server.log")

    shared = f"/tmp/ocrew-test-server.log ~/.claude/skills/pdf/run.sh {home}/.local/share/opencode/*/1"
    seen = Agent(project, "qa").shell(f"cat {shared}")
    read = backend.call("read", lambda decision: decision["args"]["path"], path="/tmp/ocrew-test-server.log")

    assert seen == "started\nskill\nlong\n"
    with open(read) as log:
        assert log.read() == "started\n"
    assert may_read(project, read) and not os.path.exists("/tmp/ocrew-test-server.log")


def test_a_mirrors_login_reaches_the_package_manager_and_not_the_model(project, backend, home):
    files = {".m2/settings.xml": "<server><password>maven-Secret-1</password></server>\n"}
    files[".gradle/gradle.properties"] = "signing.password = gradle-Secret-2\n"
    files[".config/pip/pip.conf"] = "[global]\nindex-url = https://me:pip-Secret-3@mirror.test/simple\n"
    put(home, files)
    paths = " ".join(f"~/{name}" for name in files)

    assert backend.shell(f"cat {paths} | grep -c Secret") == "3\n"
    assert "Secret" not in backend.shell(f"cat {paths}")
    assert not any(may_read(project, home / name) for name in files)


@pytest.mark.slow
@pytest.mark.parametrize("can_discard", [True, False])
def test_a_read_only_role_runs_checks_and_leaves_nothing_behind(project, backend, monkeypatch, can_discard):
    if not can_discard:
        monkeypatch.setattr(proof, "prove", lambda *_: Abilities(can_discard=False))
    put(project, {"test_app.py": "def test_it():\n    pass\n"})
    before = git(project, "status", "--short", "--ignored")
    reviewer = Agent(project, "reviewer")

    checked = reviewer.shell(f"{sys.executable} -m pytest -q -W error && ruff check test_app.py")
    written = reviewer.shell("mkdir reports && echo x > reports/junit.xml && rm README.md && echo written")

    assert "1 passed" in checked and "All checks passed" in checked
    assert (written == "written\n") is can_discard
    assert git(project, "status", "--short", "--ignored") == before


def test_a_confinement_replaces_files_drops_variables_and_runs_any_program(
    project, backend, disk, monkeypatch
):
    monkeypatch.setenv("EXTRA", "two\nlines")
    put(disk, {"copy/.env": "A=secret\n", "copy/data/big": "big\n", "blank": "A=\n"})
    opened = Project(str(project))
    usual = reach.confinement(opened, "qa", scan.scan(opened))
    confinement = usual._replace(
        writable=(*usual.writable, f"{disk}/copy"),
        readable=(*usual.readable, f"{disk}/copy/data"),
        replaced={f"{disk}/copy/.env": f"{disk}/blank"},
        dropped=("EXTR?",),
        variables={"ADDED": "it's"},
    )
    script = 'cat .env; rm data/big; echo "$EXTRA$ADDED $0" > new'

    command = launch.prepare(opened, confinement, os.getpid(), ["sh", "-c", script]).command('a "$b"')
    done = subprocess.run(command, cwd=disk / "copy", capture_output=True, text=True)

    assert done.stdout == "A=\n" and (disk / "copy/data/big").exists()
    assert (disk / "copy/new").read_text() == 'it\'s a "$b"\n'


def test_only_mirrors_and_certificates_are_opened_by_a_package_managers_settings(home):
    files = {
        ".gradle/gradle.properties": "sonar.host.url=http://localhost:9000\nUPLOAD_STORE_FILE=/keys/a.jks\n",
        ".m2/settings.xml": '<settings xmlns="http://a.test/ns">\n<privateKey>/keys/id</privateKey>\n'
        "<!-- <url>http://old.test</url> -->\n<url>https://maven.test/repo</url>\n",
        ".npmrc": "proxy=http://proxy.test:3128\n@us:registry=http://10.0.0.1:4873/\ncafile=/certs/ca.pem\n",
        ".config/pip/pip.conf": "[global]\nfind-links =\n    /srv/wheels\n    http://[fd00::1]/wheels\n",
        ".gitconfig": '[url "https://git.test/"]\ninsteadOf = us:\n',
    }
    without = mirrors.configured()
    put(home, files)

    found = mirrors.configured()

    assert set(found.hosts) - set(without.hosts) == {"maven.test:443", "10.0.0.1:4873", "[fd00::1]:80"}
    assert set(found.paths) - set(without.paths) == {"/certs/ca.pem", "/srv/wheels"}


def test_pnpm_finds_the_crews_store_at_the_path_of_the_persons(project, backend, home):
    store = home / ".local/share/pnpm/store"
    put(project, {"pnpm-lock.yaml": "", "node_modules/.modules.yaml": f"storeDir: {store}/v10\n"})
    put(store, {"v10/file": "mine\n"})

    assert (
        backend.shell("cd $npm_config_store_dir && mkdir v10 && echo new > v10/file && pwd") == f"{store}\n"
    )
    assert (store / "v10/file").read_text() == "mine\n"


@pytest.mark.slow
def test_it_works_for_a_user_who_is_not_root(project, backend, home):
    put(home, {".pgpass": "private\n", ".m2/repository/dep": "dep\n"})
    command = f"id -u; cat {home}/.pgpass 2>&-; cat ~/.m2/repository/dep; touch made ~/.m2/repository/new"
    request = {"event": "before", "role": "backend", "tool": "shell", "args": {"command": command}}
    as_user = ["unshare", "--map-user=4321", "--map-group=4321"]
    ask_and_run = (
        "import json, subprocess as s, sys;"
        "guard = [sys.executable, '.ocrew/guard/__main__.py', 'event'];"
        "answer = s.check_output(guard, input=sys.argv[1].encode());"
        "s.run(['sh', '-c', json.loads(answer)['launch'], 'sh', '-c', sys.argv[2]])"
    )

    done = subprocess.run(
        [*as_user, sys.executable, "-c", ask_and_run, json.dumps(request), command],
        cwd=project,
        capture_output=True,
        text=True,
    )

    assert (done.stdout, done.stderr) == ("4321\ndep\n", "")
    assert (project / "made").exists() and os.listdir(home / ".m2/repository") == ["dep"]


@pytest.mark.slow
def test_the_guard_follows_no_symlink_out_of_the_crews_home(backend, home):
    put(home, {".config/git/config": "[a]\nb = mine\n"})
    backend.shell(f"rm -rf ~/.config && ln -s {home}/.config ~/.config")
    backend.shell("true")

    assert os.listdir(home / ".config/git") == ["config"] and not (home / ".config/git/config").is_symlink()


@pytest.mark.slow
def test_the_settings_of_0_1_0_still_open_and_hide(project, backend, home):
    put(home, {".aws/config": "region\n", "shared/logins": "private\n"})
    configure(
        project,
        sandbox={"writable": ["~/shared", "~/.cache/new"]},
        secrets={"home": ["~/shared/logins"]},
        needs={"backend": {"files": ["~/.aws"]}},
    )

    assert backend.shell("touch ~/shared/a ~/.cache/new/b; cat ~/shared/logins ~/.aws/config") == "region\n"
    assert (home / "shared/a").exists() and (home / ".cache/new/b").exists()
    assert "region" not in Agent(project, "qa").shell(f"cat ~/.aws/config {home}/.aws/config")


@pytest.mark.slow
def test_a_personal_copy_of_the_old_default_caches_opens_only_what_was_added(project, backend, home):
    put(home, {".cache/hook": "mine\n", "go/a": "mine\n"})
    configure(project, sandbox={"writable": ["~/.cache", "~/go", "~/added"]})

    backend.shell(f"rm {home}/.cache/hook {home}/go/a; touch ~/added/new")

    assert (home / ".cache/hook").exists() and (home / "go/a").exists() and (home / "added/new").exists()


@pytest.mark.slow
def test_a_linked_worktree_has_git_and_not_the_main_one(project, backend):
    linked = project / "worktrees/topic"
    git(project, "worktree", "add", "-q", linked)

    said = Agent(linked, "backend").shell("touch new; git status --short; ls ../..")

    assert said == "?? new\nworktrees\n" and backend.shell("ls worktrees/topic") == ""


def test_the_folders_of_a_clone_that_is_gone_are_removed(disk):
    put(disk, {"a/clone": str(disk), "b/clone": str(disk / "gone"), "b/home/go/mod/file": ""})
    (disk / "b/home/go/mod").chmod(0o555)

    folders.remove_abandoned(str(disk))

    assert os.listdir(disk) == ["a"]
