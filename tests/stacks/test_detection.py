"""The stacks and the test command that `adopt` reads from a repository."""

import json

import pytest

from ocrew_guard.ci.stacks import package_folders, read_stacks
from ocrew_sync.adoption.detect import stacks_and_tests
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template
from tests.guard.driver import put
from tests.support.projects import git

STACKS = read_stacks(Template(builtin_source()).crew()["stacks"])
TESTED = json.dumps({"scripts": {"build": 'tsc && echo "}"', "test": "vitest"}})
MEMBER = {"packages/a/package.json": TESTED, "packages/b/package.json": "{}"}
WORKSPACE = {"package.json": '{"workspaces": ["packages/*"]}', **MEMBER}
PYTEST = {"tests/test_a.py": "def test_a(): pass"}
XUNIT = {"test/A.Tests/A.Tests.csproj": '<PackageReference Include="xunit" />', "src/A/A.csproj": ""}

# fmt: off
FOUND = [
    ("python", "python3 -m pytest", {"pyproject.toml": "", **PYTEST}),
    ("python", "uv run pytest", {"pyproject.toml": "", "uv.lock": 'name = "pytest"', "tox.ini": "[testenv]"}),
    ("python", "poetry run pytest", {"pyproject.toml": "", "poetry.lock": "", **PYTEST}),
    ("python", "uv run --all-packages pytest",
     {"pyproject.toml": "[tool.uv.workspace]", "uv.lock": "pytest", "a/pyproject.toml": ""}),
    ("python", "tox -e py", {"setup.py": "", "tox.ini": "\ufeff[testenv]\r\ncommands = pytest\r\n"}),
    ("python", "nox -s tests", {"setup.py": "", "noxfile.py": "def lint(s): ...\ndef tests(s): ..."}),
    ("python", "python3 manage.py test", {"requirements.txt": "", "manage.py": "import django"}),
    ("python", "python3 -m unittest discover -s tests",
     {"setup.py": "", "tests/test_a.py": "import unittest"}),
    ("node", "npm test", {"package.json": TESTED}),
    ("node", "npm test", {"package.json": '{"scripts": {"test": "echo go && jest"}}'}),
    ("node", "yarn test", {"package.json": '{"packageManager": "yarn@4.1.0", ' + TESTED[1:]}),
    ("node", "pnpm run test:unit", {"package.json": '{"scripts": {"test:unit": "x"}}', "pnpm-lock.yaml": ""}),
    ("node", "pnpm -r test", {"package.json": "{}", "pnpm-workspace.yaml": "", **MEMBER}),
    ("node", "npm test --workspaces --if-present", WORKSPACE),
    ("node", "yarn workspaces foreach --all run test", {**WORKSPACE, ".yarnrc.yml": ""}),
    ("node", "bun run --filter '*' test", {**WORKSPACE, "bun.lock": ""}),
    ("node", "bun test", {"package.json": "{}", "a.test.ts": 'import { test } from "bun:test"'}),
    ("node", "(cd 'my app' && npm test)", {"my app/package.json": TESTED}),
    ("go", "go test ./...", {"go.mod": "", "tools/go.mod": "", "examples/web/package.json": TESTED}),
    ("go", "go test $(go list -m | sed 's|$|/...|')", {"go.work": "", "a/go.mod": "", "b/go.mod": ""}),
    ("rust", "cargo test --workspace", {"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}),
    ("java", "mvn -B test", {"pom.xml": "", "gradlew": "", "A.java": ""}),
    ("java", "./mvnw -B verify", {"pom.xml": "<modules>", "mvnw": "", "a/pom.xml": ""}),
    ("kotlin", "./gradlew test",
     {"settings.gradle.kts": "", "gradlew": "", "a/build.gradle.kts": "", "a/A.kt": ""}),
    ("kotlin", "gradle check", {"build.gradle.kts": 'kotlin("multiplatform")', "A.kt": ""}),
    ("java kotlin", "gradle test", {"build.gradle": "", "A.kt": "", "B.java": ""}),
    ("dotnet", "dotnet test 'My App.sln'", {"My App.sln": "", **XUNIT}),
    ("dotnet", "(cd test/A.Tests && dotnet test A.Tests.csproj)", XUNIT),
    ("ruby", "bundle exec rspec", {"Gemfile": "gem 'rspec'", "spec/a_spec.rb": ""}),
    ("ruby", "bundle exec rake test", {"Gemfile": "", "Rakefile": "Rake::TestTask.new(:test)"}),
    ("ruby", "rake test", {"a.gemspec": "", "Rakefile": "Minitest::TestTask.create"}),
    ("ruby", "bundle exec rake spec", {"Gemfile": "", "Rakefile": "Rake::TestTask.new(:spec) do"}),
    ("ruby", "bin/rails test", {"Gemfile": "", "bin/rails": "", "test/models/a_test.rb": ""}),
    ("php", "composer test", {"composer.json": '{"scripts": {"test": ["phpunit"]}}'}),
    ("php", "vendor/bin/phpunit", {"composer.json": "{}", "phpunit.xml.dist": ""}),
    ("php", "php artisan test", {"composer.json": "{}", "artisan": "", "phpunit.xml": ""}),
    ("go", "make test", {"go.mod": "", "Makefile": ".PHONY: test\nlint test: build\n"}),
    ("rust other", "just test", {"Cargo.toml": "", "justfile": "test *args:\n  cargo test"}),
    ("other", "make test", {"GNUmakefile": "test:\n"}),
    ("python node", "python3 -m pytest && (cd web && npm test)",
     {"pyproject.toml": "", **PYTEST, "web/package.json": TESTED}),
]
WITHOUT_TESTS = [
    ("other", {"README.md": ""}),
    ("other", {"Makefile": ".PHONY: test\ntest := 1\ntest-data:\n"}),
    ("other", {"justfile": "test name:\n  run {{name}}"}),
    ("python", {"pyproject.toml": "", "uv.lock": "", "tox.ini": "[flake8]", "app.py": ""}),
    ("node",
     {"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})}),
    ("node", {"package.json": '{"scripts": {"test": "exit 0"}}'}),
    ("node", {"package.json": '{"scripts": {"a": "b"}, "directories": {"test": "test"}}'}),
    ("node", {"package.json": "{}", "pnpm-workspace.yaml": "", "packages/b/package.json": "{}"}),
    ("dotnet", {"A.sln": "", "A/A.csproj": ""}),
    ("ruby", {"Gemfile": "gem 'jekyll'", "Rakefile": "task :build"}),
    ("php", {"composer.json": "{}"}),
]
# fmt: on


@pytest.mark.parametrize(("stacks", "command", "files"), FOUND, ids=[case[1] for case in FOUND])
def test_the_repositorys_own_command_is_found(tmp_path, stacks, command, files):
    put(tmp_path, files)
    assert stacks_and_tests(tmp_path, STACKS) == (stacks.split(), command)


@pytest.mark.parametrize(("stack", "files"), WITHOUT_TESTS)
def test_no_command_is_invented(tmp_path, stack, files):
    put(tmp_path, files)
    assert stacks_and_tests(tmp_path, STACKS) == ([stack], "")


def test_ignored_and_deleted_files_say_nothing(tmp_path):
    git(tmp_path, "init", "-q")
    put(tmp_path, {".gitignore": "built/\n", "built/package.json": TESTED, "go.mod": "", "Cargo.toml": ""})
    git(tmp_path, "add", "-A")
    (tmp_path / "Cargo.toml").unlink()
    assert stacks_and_tests(tmp_path, STACKS) == (["go"], "go test ./...")


def test_workspace_members_are_installed_by_their_root():
    files = ["package.json", "pnpm-lock.yaml", "apps/web/package.json", "e2e/package.json", "e2e/yarn.lock"]
    assert package_folders(files, STACKS["node"]) == [".", "e2e"]
    assert package_folders(["a/Cargo.toml", "a/b/Cargo.toml", "ab/Cargo.toml"], STACKS["rust"]) == ["a", "ab"]
