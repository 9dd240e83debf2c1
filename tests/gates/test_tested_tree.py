"""The tests run on exactly what would be committed, with what the person has installed."""

import json
import os
import subprocess
import sys

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.delivery import last_run, lending, outcomes
from ocrew_guard.sandbox import folders
from ocrew_guard.tracking import commands
from tests.gates.steps import deliver, gate, ignore, start_with
from tests.guard.driver import Agent, Refused, approve, commit, configure, put, work
from tests.support import tools
from tests.support.projects import git

RUN_APP = "python3 src/app.py"


@pytest.mark.slow
def test_a_file_that_a_fresh_clone_would_lack_is_named(project):
    configure(project, test_command=RUN_APP)
    start_with(project, {"src/shared.py": ""})
    ignore(project, "*_gen.py")
    put(project, {"src/mine.py": "", "src/shared.py": "new = 1\n", "notes.txt": ""})
    work(project, {"src/edit_gen.py": "", "src/part.py": ""})
    backend, devops = Agent(project, "backend"), Agent(project, "devops")
    backend.shell("echo 'a = 1' > src/shell_gen.py")
    for line, named in {
        "import mine": r"src/mine\.py \(the person's",
        "from shared import new": r"src/shared\.py \(the person's",
        "import edit_gen": r"src/edit_gen\.py \(the crew wrote it, but git ignores it",
        "import shell_gen": r"src/shell_gen\.py \(the crew wrote",
        "import part": r"src/part\.py \(left out of `paths`",
    }.items():
        backend.edit("src/app.py", line)
        with pytest.raises(Refused, match=f"so without {named}"):
            devops.tool("crew_git", action="commit", message="Change it", paths=["src/app.py"])

    backend.end()
    approve(project)
    assert "src/edit_gen.py, src/shell_gen.py: the crew wrote it, but git ignores it" in commit(project)


@pytest.mark.slow
def test_a_persons_broken_edit_or_deletion_does_not_fail_the_crew(project):
    configure(project, test_command=f"{RUN_APP} && test -f README.md && echo > left && rm -r src")
    start_with(project, {"src/shared.py": ""})
    put(project, {"src/shared.py": "def (\n"})
    (project / "README.md").unlink()
    deliver(project, {"src/app.py": "import shared\n"})
    assert git(project, "status", "--short").split() == ["D", "README.md", "M", "src/shared.py"]


@pytest.mark.slow
def test_tests_have_git_submodules_and_the_persons_build_output(project, mode, tmp_path):
    library = tmp_path / "library"
    git(tmp_path, "init", "-q", library)
    start_with(library, {"lib.txt": "pinned\n"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "third/lib")
    git(project, "commit", "-qm", "Add the library")
    git(project, "tag", "-a", "v1.0", "-m", "One")
    ignore(project, "dist/", "_version.py")
    put(project, {"third/lib/lib.txt": "edited\n", "dist/app.js": "built\n", "src/_version.py": ""})
    checks = [
        'test -z "$(git status --porcelain)" && git describe | grep v1.0-1- && git ls-files | grep src/b.py',
        "grep pinned third/lib/lib.txt && test -f src/_version.py && grep built dist/app.js && rm -r dist",
        "! test -e left && touch left && git tag made-by-a-test",
    ]
    configure(project, test_command=" && ".join(checks))
    git(project, "update-index", "--skip-worktree", "README.md")
    work(project, {"src/b.py": "", "third/lib/new.txt": "", "README.md": "# App\nMore\n"})

    assert "Tests passed" in gate(project)
    assert "Tests passed" in gate(project)
    assert "README.md, third/lib/new.txt: the crew wrote it, but it lies in a submodule" in approve(project)
    assert (project / "dist/app.js").exists() and git(project, "tag") == "v1.0"


@pytest.mark.slow
def test_an_editable_install_and_a_workspace_lead_to_the_tested_code(project, mode):
    files = {"src/shop/__init__.py": "", "packages/ui/index.js": "", "packages/ui/package.json": "{}"}
    start_with(project, files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (packages,) = project.glob(".venv/lib/*/site-packages")
    put(packages, {"__editable__.shop.pth": f"{project / 'src'}\n", "installed.py": ""})
    put(project, {"node_modules/dep/index.js": "", "node_modules/@shop/.keep": ""})
    (project / "node_modules/@shop/ui").symlink_to("../../packages/ui")
    put(project, {"src/draft.py": "", "packages/ui/draft.js": ""})
    work(project, {"src/shop/cart.py": "", "packages/ui/cart.js": ""})
    checks = [
        "python3 -c 'import installed, shop.cart' && ! python3 -c 'import draft'",
        """node -e 'require("dep"); require("@shop/ui/cart")' && ! node -e 'require("@shop/ui/draft")'""",
    ]
    configure(project, test_command=" && ".join(checks))
    assert "Tests passed" in gate(project)


@pytest.mark.slow
def test_a_build_keeps_its_own_cache_and_never_sees_the_persons(project):
    start_with(project, {"Cargo.toml": "", "api/pom.xml": ""})
    ignore(project, "target/")
    put(project, {"target/persons": "", "api/target/Draft.class": ""})
    configure(project, test_command="ls target api/target; mkdir -p target; touch target/from-an-earlier-run")
    gate(project)
    said = gate(project).partition("\n")[2]
    assert "from-an-earlier-run" in said and "persons" not in said and "Draft" not in said
    assert os.listdir(project / "target") == ["persons"]


@pytest.mark.slow
def test_make_neither_trusts_nor_changes_what_the_person_built(project, mode, monkeypatch):
    monkeypatch.setattr(lending, "MOST_FILES_COPIED", 0)
    start_with(project, {"Makefile": "build/app.o: app.c\n\tcp app.c $@\n", "app.c": "committed\n"})
    ignore(project, "build/")
    put(project, {"build/app.o": ""})
    configure(project, test_command="make -s && grep committed build/app.o")
    assert "Tests passed" in gate(project)
    assert (project / "build/app.o").read_text() == ""

    put(project, {"app.c": "a draft\n", "build/app.o": "a draft\n"})
    assert "Tests passed" in gate(project)


@pytest.mark.slow
def test_cmakes_folder_is_kept_until_the_person_configures_theirs_differently(project):
    ignore(project, "build/")
    put(project, {"build/CMakeCache.txt": "DEBUG=0\n"})
    configure(project, test_command="cat build/*; echo earlier > build/built")
    gate(project)
    assert "earlier" in gate(project).partition("\n")[2]
    put(project, {"build/CMakeCache.txt": "DEBUG=1\n"})
    assert gate(project).partition("\n")[2] == "DEBUG=1"


@pytest.mark.slow
def test_go_does_not_compile_the_persons_file(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda('go', 'go-nocgo=1.25')}{os.pathsep}{os.environ['PATH']}")
    configure(project, test_command="go build ./...")
    start_with(project, {"go.mod": "module shop\n\ngo 1.21\n"})
    put(project, {"draft.go": "package shop\n\nconst Draft = 1\n"})
    work(project, {"cart.go": "package shop\n\nconst Cart = Draft\n"})
    assert "without draft.go (the person's" in gate(project)
    work(project, {"cart.go": "package shop\n\nconst Cart = 1\n"})
    assert "Tests passed" in gate(project)


@pytest.mark.slow
def test_make_without_a_makefile_is_no_pass(project):
    configure(project, test_command="make test")
    start_with(project, {"test/test_app.py": "def test_a(): pass\n"})
    with pytest.raises(Refused, match="ran no test, though the project has some"):
        deliver(project, {"src/app.py": "def ("})


def test_a_runner_that_says_it_ran_nothing_is_no_pass(project):
    start_with(project, {"tests/test_app.py": ""})
    nothing = [
        *("make: 'test' is up to date.", "No tests found, exiting with code 0", "\n  0 passing (1ms)"),
        *("?  \tshop\t[no test files]", "ok  \tshop\t0.1s [no tests to run]", "# tests 0\n# pass 0"),
        *("running 0 tests\n\ntest result: ok. 0 passed; 0 failed", "Ran 0 tests in 0.000s\n\nOK"),
        *("[INFO] Tests are skipped.", "> Task :test NO-SOURCE", "==== 3 skipped, 1 warning in 0.02s ===="),
        *("0 examples, 0 failures", "No tests were found!!!", "\x1b[33mNo test files found\x1b[0m"),
    ]
    some = [
        *("", "?  \tshop/cmd\t[no test files]\nok  \tshop\t(cached)", "2 passed, 3 skipped in 0.1s"),
        *("running 2 tests\ntest result: ok. 2 passed;\nrunning 0 tests\ntest result: ok. 0 passed;",),
        *("[INFO] No tests to run.\nTests run: 4, Failures: 0", "make[1]: Nothing to be done for 'all'."),
        *("> Task :a:test NO-SOURCE\n> Task :b:test\n", "10 passing"),
        '{"Output":"? shop/cmd [no test files]"}\n{"Action":"pass","Package":"shop","Test":"TestCart"}',
        "make: Nothing to be done for 'all'.\n100% tests passed, 0 tests failed out of 3",
    ]
    results = {output: outcomes.of(Project(str(project)), 0, output) for output in nothing + some}
    assert results == dict.fromkeys(nothing, "failed") | dict.fromkeys(some, "passed")


def test_markdown_that_code_reads_is_not_documentation(pristine):
    read = ["src/prompts/a.md", "pkg/testdata/out.md", "tests/a.md", "app/templates/mail.md"]
    prose = ["README.md", "docs/guide.rst", "packages/ui/README.md"]
    assert [path for path in read + prose if last_run.docs_only(Project(str(pristine)), [path])] == prose


@pytest.mark.slow
def test_the_copy_of_a_removed_worktree_goes_too(project, tmp_path):
    git(project, "worktree", "add", "-q", tmp_path / "other")
    for worktree in (tmp_path / "other", project):
        gate(worktree)
    copies = os.path.join(folders.of(Project(str(project))).lasting, "checkouts")
    assert len(os.listdir(copies)) == 2
    git(project, "worktree", "remove", "--force", tmp_path / "other")
    gate(project)
    assert len(os.listdir(copies)) == 1


def test_without_a_test_command_the_commit_says_so(project):
    settings = project / ".ocrew/settings.json"
    start_with(project, {settings: json.dumps(json.loads(settings.read_text()) | {"test_command": ""})})
    work(project, {"src/b.py": "", "tests/test_b.py": ""})
    assert "no test command is set" in gate(project) and "no test command is set" in approve(project)
    assert "has tests, but nothing runs them" in commit(project)
    assert "Crew-Tests: no-command" in git(project, "log", "-1")


@pytest.mark.slow
def test_a_file_that_git_no_longer_ignores_is_committed_with_the_rest(project):
    configure(project, test_command=RUN_APP)
    start_with(project, {".gitignore": (project / ".gitignore").read_text() + "helper.py\n"})
    work(project, {"src/helper.py": "a = 1\n", "src/app.py": "import helper\n"})
    assert "git ignores it" in gate(project)
    deliver(project, {".gitignore": (project / ".gitignore").read_text().replace("helper.py\n", "")})
    assert git(project, "show", "HEAD:src/helper.py") == "a = 1"


@pytest.mark.slow
def test_installed_folders_that_git_does_not_ignore_are_lent_and_are_nobodys_change(project, mode):
    start_with(project, {".gitignore": "WORKFLOW_STATE.md\n.ocrew/local/\n__pycache__/\n"})
    installed = [".venv/lib/a.py", "env/pyvenv.cfg", "env/b.py", "web/node_modules/dep/index.js"]
    put(project, dict.fromkeys([*installed, "env/__pycache__/b.pyc", "web/draft.js"], ""))
    configure(project, test_command=f"cat {' '.join(installed)} && ! test -e web/draft.js")
    said = deliver(project, {"src/b.py": ""})
    assert "Left uncommitted: web/draft.js." in said
    assert git(project, "show", "--name-only", "--format=") == "src/b.py"


@pytest.mark.slow
def test_the_crews_edit_of_an_ignored_or_installed_file_does_not_reach_the_tests(project, mode):
    ignore(project, "local_*.py")
    theirs = {"src/local_a.py": "a = 1\n", "src/local_b.py": "b = 1\n", "node_modules/dep/index.js": "1\n"}
    put(project, theirs)
    work(project, {"src/local_a.py": "a = 1\nCREW = 1\n", "src/local_b.py": "CREW = 2\n", "src/b.py": ""})
    with Agent(project, "backend") as backend:
        backend.shell("echo CREW > node_modules/dep/index.js")
    configure(project, test_command=f"cat {' '.join(theirs)}")
    said = gate(project)
    assert "a = 1\nb = 1\n" in said and "CREW" not in said and "Tests failed" in said

    put(project, {"node_modules/dep/index.js": "installed again\n"})
    assert "Tests passed" in gate(project)


GENERATOR = (
    "mkdir -p dist && echo made > dist/app.js && echo made > src/app_gen.py && echo made > local.cfg\n"
)


@pytest.mark.slow
def test_what_a_generator_made_for_the_crew_does_not_reach_the_tests(project):
    start_with(project, {"package.json": "{}", "generate.sh": GENERATOR})
    ignore(project, "*_gen.py", "local.cfg")
    put(project, {"local.cfg": "mine\n", "src/other_gen.py": "mine too\n"})
    with Agent(project, "backend") as backend:
        backend.shell("sh generate.sh")
    configure(project, test_command="cat local.cfg src/other_gen.py; ls -d dist || cat src/app_gen.py")
    with pytest.raises(
        Refused, match=r"(?s)\nmine\nmine too\n.*src/app_gen\.py \(a command of the crew made"
    ):
        deliver(project, {"src/b.py": ""})

    configure(project, test_command="sh generate.sh && cat dist/app.js src/app_gen.py")
    assert "Tests passed" in gate(project)


@pytest.mark.slow
def test_what_an_install_generated_reaches_the_tests(project):
    scripts = {"scripts": {"prepare": "echo installed > src/version_gen.js"}}
    start_with(project, {"package.json": json.dumps(scripts)})
    ignore(project, "*_gen.js")
    with Agent(project, "backend") as backend:
        backend.shell("npm install --offline --no-audit --no-update-notifier")
    configure(project, test_command="cat src/version_gen.js")
    assert "Tests passed" in gate(project)


def test_an_install_is_told_from_a_generator(project):
    installs = [
        "python3 -m venv .venv && . .venv/bin/activate && pip install -q -e '.[test]' 2>&1 | tail -3",
        *(
            ".venv/bin/python -m pip install -e . && pytest",
            "uv sync",
            "uv run pytest",
            "cd web && npm ci",
            "yarn",
        ),
    ]
    others = ["npm ci && npm run build", "uv run python gen.py", "yarn codegen", "make", "pytest"]
    guarded = Project(str(project))
    found = {
        line: commands.of_command(guarded, line, str(project)).only_installs for line in installs + others
    }
    assert found == dict.fromkeys(installs, True) | dict.fromkeys(others, False)


@pytest.mark.slow
def test_a_resource_that_was_removed_does_not_stay_in_mavens_folder(project):
    start_with(project, {"pom.xml": "", "src/main/resources/a.txt": ""})
    ignore(project, "target/")
    configure(project, test_command="mkdir -p target; cp -r src/main/resources/. target; ls target/a.txt")
    assert "Tests passed" in gate(project)
    with Agent(project, "backend") as backend:
        backend.shell("rm src/main/resources/a.txt")
    assert "Tests failed" in gate(project)


@pytest.mark.slow
def test_a_new_copy_starts_with_cargos_compiled_dependencies_and_newer_sources(project):
    start_with(project, {"Cargo.toml": "", "src/lib.rs": ""})
    ignore(project, "target/")
    put(project, {"target/debug/deps/libserde.rlib": "", "target/debug/app": ""})
    checks = (
        "test src/lib.rs -nt target/debug/deps/libserde.rlib && rm target/debug/deps/* && ! ls target/*/app"
    )
    configure(project, test_command=checks)
    assert "Tests passed" in gate(project)
    assert (project / "target/debug/deps/libserde.rlib").exists()
