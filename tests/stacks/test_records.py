"""What follows from a stack's record, and from having no test command."""

import json
import os
import tarfile

import copier
import pytest
import yaml

from tests.actions.history import commit, step
from tests.guard.driver import person, put
from tests.support.act import actionlint
from tests.support.projects import CHECKOUT, copy_template, git, make_project, ocrew
from tests.template.test_roles import decider

EVERY_STACK = list(yaml.safe_load((CHECKOUT / "template/stacks.yml").read_text()))
ELIXIR = """
elixir:
  title: Elixir
  manifests: [mix.exs]
  sources: ["*.ex"]
  ignore: [_build/]
  rules: {edit_tests: ["*.check.exs"], not_publish: ["mix hex.publish *"]}
  default_test: mix test
  test: [{when: {mix.exs: ExUnit}, run: mix test --cover}]
  setup: "- {name: Set up Elixir, run: 'true'}"
  install: [{run: touch installed}]
  lint: [{when: {.credo.exs: ""}, run: "false"}]
"""


def settings_of(project):
    return json.loads((project / ".ocrew/settings.json").read_text())


def repository(path, files):
    put(path, files)
    git(path, "init", "-q")
    git(path, "add", "-A")
    return path


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("all") / "p", stack=EVERY_STACK, forge="github")


@pytest.mark.slow
def test_one_entry_adds_a_stack(tmp_path):
    fork = copy_template(tmp_path / "fork")
    with (fork / "template/stacks.yml").open("a") as stacks:
        stacks.write(ELIXIR)
    repo = repository(tmp_path / "repo", {"mix.exs": "ExUnit", "lib/a.ex": ""})
    assert ocrew("adopt", repo, "--template", fork, "-dforge=forgejo").returncode == 0

    settings = settings_of(repo)
    assert (settings["stack"], settings["test_command"]) == (["elixir"], "mix test --cover")
    assert "*.check.exs" in settings["test_files"]
    actions = decider(repo)
    assert actions("qa", "edit", "lib/a.check.exs") == {"allow"}
    assert actions("backend", "bash", "mix hex.publish") == {"deny"}
    assert "Set up Elixir" in (repo / ".forgejo/workflows/ci.yml").read_text()
    assert step(repo, "install", "elixir").returncode == 0 and (repo / "installed").exists()
    assert step(repo, "lint", "elixir").returncode == 0
    commit(repo, {".credo.exs": ""})
    assert step(repo, "lint", "elixir").returncode == 1

    assert ocrew("new", tmp_path / "new", "--template", fork, "-dstack=elixir").returncode == 0
    assert settings_of(tmp_path / "new")["test_command"] == "mix test"
    assert "_build/" in (tmp_path / "new/.gitignore").read_text()


@pytest.mark.slow
def test_the_workflow_for_github_is_sound(everything):
    assert actionlint(everything) == ""
    assert (everything / ".github/workflows/ci.yml").read_text().count("actions/setup-java") == 1


def test_each_role_keeps_to_its_part_of_the_newer_stacks(everything):
    assert "No findings" in ocrew("check", everything).stdout
    actions = decider(everything)
    tests = ["src/test/java/ATest.java", "a/src/commonTest/A.kt", "A.UnitTests/B.cs", "spec/a_spec.rb"]
    prose = ["docs/index.rst", "docs/intro.txt", "blog/post.mdx", "README.adoc", "README.rdoc"]
    source = ["src/main/java/Latest.java", "A/B.cs", "lib/a.rb", "src/A.php", "docs/conf.py"]
    for role, own in (("qa", tests), ("writer", prose), ("devops", ["pom.xml", "a.gemspec"])):
        assert [path for path in own if actions(role, "edit", path) != {"allow"}] == []
        assert [path for path in source if actions(role, "edit", path) != {"deny"}] == []
    assert actions("writer", "edit", "docs/requirements.txt") == {"deny"}
    for command in ("mvn deploy", "gradle publishPlugins", "dotnet nuget push a", "rake release"):
        assert actions("devops", "bash", command) == {"deny"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "files", "calls"),
    [
        (
            "java kotlin",
            {"pom.xml": "spotless-maven-plugin", "A.java": "", "B.kt": ""},
            ["mvn -B spotless:check"],
        ),
        (
            "dotnet",
            {"A.sln": "", "A/A.csproj": "", "A/A.cs": ""},
            ["dotnet restore A.sln", "dotnet build --no-restore A.sln"],
        ),
        (
            "ruby",
            {"Gemfile": "rubocop", ".rubocop.yml": "", "a.rb": ""},
            ["bundle install", "bundle exec rubocop"],
        ),
        ("ruby", {"Gemfile": "", "a.rb": ""}, ["bundle install"]),
        (
            "php",
            {"composer.json": '{"scripts": {"lint": "x"}}', "a.php": ""},
            ["composer install --no-interaction --no-progress", "composer lint"],
        ),
    ],
)
def test_ci_calls_only_the_linters_that_a_project_has_set_up(everything, tmp_path, stack, files, calls):
    """Scripts that record their calls stand in for the toolchains."""
    for name in ("mvn", "dotnet", "bundle", "composer"):
        put(tmp_path, {f"bin/{name}": f'#!/bin/sh\necho "{name} $*" >> {tmp_path}/calls\n'})
        (tmp_path / "bin" / name).chmod(0o755)
    repo = repository(tmp_path / "repo", files)
    (repo / ".ocrew").symlink_to(everything / ".ocrew")
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert [step(repo, name, *stack.split(), env=env).returncode for name in ("install", "lint")] == [0, 0]
    assert (tmp_path / "calls").read_text().splitlines() == calls


def test_ruff_judges_style_only_in_a_project_that_uses_it(everything, tmp_path):
    repo = repository(tmp_path, {"setup.py": "", "a.py": "print(not 1 == len(''))\n"})
    (repo / ".ocrew").symlink_to(everything / ".ocrew")
    assert step(repo, "lint", "python").returncode == 0
    repository(repo, {"requirements-dev.txt": "ruff\n"})
    assert "SIM201" in step(repo, "lint", "python").stdout


def test_a_php_package_holds_none_of_the_crews_folders(everything, tmp_path):
    git(everything, "archive", "--output", tmp_path / "package.tar", "HEAD")
    with tarfile.open(tmp_path / "package.tar") as package:
        files = [member.name for member in package if member.isfile()]
    assert "README.md" in files
    assert [name for name in files if name.startswith((".ocrew/", ".opencode/"))] == []


def test_a_repository_without_tests_gets_no_command_and_is_told(tmp_path):
    repo = repository(tmp_path / "repo", {"Gemfile": "gem 'jekyll'\n"})
    assert "none found" in ocrew("adopt", repo).stdout
    assert settings_of(repo)["test_command"] == ""
    assert "No test command is set" in (repo / "AGENTS.md").read_text()
    assert "warn  tests" in person(repo, "health").stdout
    done = step(repo, "test")
    assert done.returncode == 0 and "::notice::No tests ran" in done.stdout
    assert ocrew("sync", repo, "--check").returncode == 0


@pytest.mark.slow
def test_stock_copier_keeps_an_empty_test_command(tmp_path):
    options = {"defaults": True, "quiet": True}
    copier.run_copy(str(copy_template(tmp_path / "fork")), tmp_path / "p", {"test_command": ""}, **options)
    copier.run_recopy(tmp_path / "p", overwrite=True, **options)
    assert settings_of(tmp_path / "p")["test_command"] == ""
