"""A repository's own tools, the real ones, give the same result with the crew as without it."""

import json
import os
import re
import subprocess
import sys
import tarfile
import tomllib

import pytest
import yaml

from tests.adoption.repos import adopted, lay_out, removed, write_files
from tests.support import tools
from tests.support.fleet import replace, run, snapshot, sync
from tests.support.projects import git

NODE_TOOLS = (
    "@biomejs/biome@2.6.12",
    "eslint@9",
    "knip@5",
    "markdownlint-cli@0.45",
    "prettier@3",
    "typescript@5",
)
PYTHON_TOOLS = (
    "flit==3.12.0",
    "flit_core==3.12.0",
    "hatchling==1.27.0",
    "setuptools==80.9.0",
    "setuptools-scm==8.3.1",
    "build",
)
PACKAGE = '{\n  "name": "shop",\n  "version": "1.0.0",\n  "type": "module",\n  "main": "index.js"%s\n}\n'
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndescription = "A shop"\n\n[build-system]\nrequires = []\n'
SDIST = "python -m build -nxs -o $OUT . >/dev/null 2>&1 && tar tf $OUT/*.gz"
NPM_PACK = "npm pack --dry-run --json | grep path"
NODE = {"package.json": PACKAGE % "", "index.js": "export const a = 1;\n"}
PYTHON = {"shop/__init__.py": ""}

FIXTURES = {
    "prettier": (
        "prettier --check .",
        NODE
        | {".prettierrc": '{ "semi": false, "proseWrap": "always" }\n', "index.js": "export const a = 1\n"},
    ),
    "eslint": (
        "eslint --max-warnings 0 .",
        NODE
        | {"eslint.config.js": 'export default [{ files: ["**/*.js", "**/*.json"], ignores: ["p*"] }];\n'},
    ),
    "biome": (
        "biome format --indent-style=space . >/dev/null",
        NODE | {"biome.json": '{\n  "formatter": {\n    "lineWidth": 40\n  }\n}\n'},
    ),
    "knip": ("knip --include files", NODE | {"package.json": PACKAGE % ',\n  "scripts": {"k": "knip"}'}),
    "markdownlint": ("markdownlint --dot .", {".markdownlint.json": "{}\n", "README.md": "# Ours\n"}),
    "npm": (NPM_PACK, NODE | {".gitignore": "*.log\n", "a.log": "", "dist/a.js": ""}),
    "npm with files": (
        NPM_PACK,
        NODE | {"package.json": PACKAGE % ',\n  "files": ["**/*.js", "*.json", "*.md"]'},
    ),
    "hatch": (
        SDIST,
        PYTHON | {"pyproject.toml": PROJECT + 'build-backend = "hatchling.build"\n', ".gitignore": ""},
    ),
    "flit": (
        "flit build --use-vcs --format sdist >/dev/null 2>&1 && tar tf dist/*.gz",
        PYTHON
        | {"pyproject.toml": PROJECT + 'build-backend = "flit_core.buildapi"\n', ".gitignore": "dist\n"},
    ),
    "setuptools-scm": (
        SDIST,
        PYTHON
        | {"pyproject.toml": PROJECT.replace("[]", '["setuptools-scm"]'), ".gitignore": "*.egg-info\n"},
    ),
}


@pytest.fixture(scope="module")
def path():
    def with_npm(folder):
        write_files(folder, {"package.json": "{}"})
        tools.run_installer("npm", "install", "--ignore-scripts", "--no-audit", *NODE_TOOLS, cwd=folder)

    def with_uv(folder):
        tools.run_installer(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder)
        tools.run_installer(sys.executable, "-m", "uv", "pip", "install", "--python", folder, *PYTHON_TOOLS)

    node = tools.installed("linters", NODE_TOOLS, with_npm) / "node_modules/.bin"
    python = tools.installed("packagers", PYTHON_TOOLS, with_uv) / "bin"
    return f"{node}:{python}:{os.environ['PATH']}"


@pytest.mark.slow
@pytest.mark.parametrize("tool", FIXTURES)
def test_the_result_is_the_same(tmp_path, path, tool):
    command, files = FIXTURES[tool]
    repo = lay_out(tmp_path / "repo", files)

    def result():
        env = os.environ | {"PATH": path, "OUT": str(tmp_path / "out")}
        done = subprocess.run(command, shell=True, cwd=repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    before = result()
    adopted(repo)
    assert result() == before
    removed(repo)
    assert git(repo, "diff", "HEAD^") == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "exclude",
    [
        "",
        "exclude: ^vendor/  # ours\n",
        'exclude: "^vendor/"\n',
        "exclude: |\n  (?x)^(\n    vendor/.*  # ours\n  )$\n",
    ],
)
def test_pre_commit_passes_over_the_crew_and_nothing_else(tmp_path, exclude):
    config = ".pre-commit-config.yaml"
    repo = lay_out(
        tmp_path, {config: exclude + "repos: []", ".gitignore": "", "app.py": "", "vendor/a.py": ""}
    )
    before = snapshot(repo)
    assert f"{config}: makes pre-commit pass over" in adopted(repo)
    pattern = yaml.safe_load((repo / config).read_text())["exclude"]
    checked = {path for path in git(repo, "ls-files").splitlines() if not re.search(pattern, path)}
    assert checked == {config, ".gitignore", "app.py"} | (set() if exclude else {"vendor/a.py"})
    removed(repo)
    assert snapshot(repo) == before


@pytest.mark.parametrize("exclude", ["", 'exclude = ["/a"] # ours\n', "exclude = [\n  '/a' # ours\n]\n"])
def test_cargo_leaves_the_crew_out(tmp_path, exclude):
    manifest = f'[package]\nname = "shop"\n{exclude}\n# Ours\n[dependencies]\n'
    adopted(lay_out(tmp_path, {"Cargo.toml": manifest}))
    excluded = tomllib.loads((tmp_path / "Cargo.toml").read_text())["package"]["exclude"]
    assert {"/.ocrew", "/.opencode", "/opencode.json", "/AGENTS.md"} <= set(excluded)
    assert ("/a" in excluded) == bool(exclude)
    removed(tmp_path)
    assert (tmp_path / "Cargo.toml").read_text() == manifest


def test_a_gem_and_a_composer_package_leave_the_crew_out(tmp_path):
    gemspec = "Gem::Specification.new do |s|\n  s.files = `git ls-files`.split\nend\n"
    repo = lay_out(tmp_path, {"shop.gemspec": gemspec, "composer.json": '{"name": "acme/shop"}'})
    before = snapshot(repo)
    adopted(repo)
    assert (repo / "shop.gemspec").read_text().count("    .ocrew/\n") == 1
    git(repo, "archive", "--output=.git/shop.tar", "HEAD")
    with tarfile.open(repo / ".git/shop.tar") as archive:
        assert {entry.name for entry in archive if entry.isfile()} == set(before)
    removed(repo)
    assert snapshot(repo) == before


def test_entries_go_from_a_list_that_the_owner_has_changed_since(tmp_path):
    config = tmp_path / "biome.json"
    adopted(lay_out(tmp_path, {"biome.json": '{\n  "files": {\n    "includes": ["**", "!old"]\n  }\n}\n'}))
    replace(config, '"!old",', '"!old", "!new",')
    config.write_text(json.dumps(json.loads(config.read_text())))
    removed(tmp_path)
    assert json.loads(config.read_text()) == {"files": {"includes": ["**", "!old", "!new"]}}


def test_alternatives_go_from_a_pattern_that_the_owner_has_changed_since(tmp_path):
    config = tmp_path / ".pre-commit-config.yaml"
    adopted(lay_out(tmp_path, {config.name: "exclude: ^a/\nrepos: []\n"}))
    replace(config, "^a/", "^a/|^b/")
    removed(tmp_path)
    assert yaml.safe_load(config.read_text())["exclude"] == "^a/|^b/"


def test_a_project_from_new_gets_the_same_edits_by_adopting(tmp_path):
    assert run("new", tmp_path / "p", "--defaults", "-d", "stack=[node]")[0] == 0
    write_files(tmp_path / "p", NODE)
    assert "makes npm pass over" in adopted(tmp_path / "p")
    removed(tmp_path / "p")
    assert sorted(snapshot(tmp_path / "p")) == [".gitignore", "index.js", "package.json"]


def test_a_tool_taken_up_later_is_told_by_adopting_again_and_an_owners_no_is_final(tmp_path):
    adopted(lay_out(tmp_path, {"app.js": ""}))
    write_files(tmp_path, {".prettierrc": "{}"})
    report = sync(tmp_path)[1]
    assert report["status"] == "current" and "Prettier does not pass over" in str(report["notes"])
    assert "makes Prettier pass over" in adopted(tmp_path)
    (tmp_path / ".prettierignore").write_text("dist\n")
    assert sync(tmp_path)[1]["notes"] == []
    assert sync(tmp_path, "-droles=[{name: dba, like: backend}]")[0] == run("adopt", tmp_path)[0] == 0
    assert (tmp_path / ".prettierignore").read_text() == "dist\n"


def test_without_the_line_for_npm_git_still_gets_its_exceptions(tmp_path):
    adopted(lay_out(tmp_path, NODE | {".gitignore": ".opencode/\n"}))
    rules = tmp_path / ".gitignore"
    rules.write_text(re.sub(r"# ocrew: lines.*\n# npm.*\n.*\n# ocrew: end\n", "", rules.read_text()))
    assert sync(tmp_path, "-droles=[{name: dba, like: backend}]")[0] == 0
    assert "@(" not in rules.read_text()
    assert ".opencode/agents/dba.md" in git(tmp_path, "ls-files", "--others", "--exclude-standard")


def test_a_file_that_cannot_be_edited_is_named_and_stops_nothing(tmp_path):
    files = {"eslint.config.js": "export { default } from 'shared';\n", "biome.json": "{\n,"}
    output = adopted(lay_out(tmp_path, files))
    assert "eslint.config.js: cannot be edited safely" in output
    assert "biome.json:2" in output
    assert all((tmp_path / path).read_text() == text for path, text in files.items())
