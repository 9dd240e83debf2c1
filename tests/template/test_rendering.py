import json
import os

import copier
import pytest
import yaml

from ocrew_sync.documents.frontmatter import split_frontmatter
from tests.house.samples import HOUSE
from tests.support.fleet import BACKEND, action, append, house, make_fork, rule, run, snapshot, sync
from tests.support.projects import CHECKOUT, as_text, make_project

AWKWARD = """Žluťoučký "łoś" #1: it's {{ x }} ${{ y }} {env:HOME} {file:/etc/passwd} \\ 😀"""
ANSWER_SETS = [
    {},
    {"stack": ["node", "go"], "forge_url": "https://forge.example.test/", "budget": "lean"},
    {"stack": "rust", "direct_models": {"standard": "acme/one"}, "fallback_model": ""},
    {
        "project_name": AWKWARD,
        "test_command": AWKWARD,
        "house_rules": [rule(AWKWARD), rule("z*", "allow", agents=["qa"])],
        "house_prompts": [{"agents": ["writer"], "text": AWKWARD}],
        "models": {"fast": ["acme/small"]},
    },
    HOUSE,
]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return make_fork(tmp_path_factory.mktemp("template") / "fork")


@pytest.mark.slow
@pytest.mark.parametrize("answers", ANSWER_SETS, ids=range(5))
def test_stock_copier_gives_the_same_bytes_and_modes(tmp_path, template, answers):
    stock, ours = tmp_path / "stock/p", tmp_path / "ours/p"
    source = f"git+{template.as_uri()}"
    copier.run_copy(source, stock, answers, defaults=True, quiet=True)
    data = (f"-d{name}={as_text(value)}" for name, value in answers.items())
    assert run("new", ours, "--template", source, *data)[0] == 0
    files = snapshot(ours)
    del files[".ocrew/baseline.json"]
    assert files == snapshot(stock)
    assert [
        path for path in files if os.access(ours / path, os.X_OK) != os.access(stock / path, os.X_OK)
    ] == []


def test_awkward_answers_stay_text(tmp_path):
    project = make_project(tmp_path / "p", **{**ANSWER_SETS[3], "house_rules": []})
    assert sync(project, house(rule(AWKWARD)))[0] == 0
    assert (project / "README.md").read_text().startswith(f"# {AWKWARD}\n")
    assert json.loads((project / ".ocrew/settings.json").read_text())["test_command"] == AWKWARD
    assert yaml.safe_load((project / ".copier-answers.yml").read_text())["house_rules"] == [rule(AWKWARD)]
    assert (
        yaml.safe_load(split_frontmatter((project / BACKEND).read_text()).header)["permission"]["bash"][
            AWKWARD
        ]
        == "deny"
    )
    for path in [project / "opencode.json", *project.glob(".forgejo/workflows/*")]:
        assert not any(token in path.read_text() for token in ("{env:HOME}", "{file:", "${{ y }}"))
    # The same holds where the rule has to be spliced into a hand-edited configuration.
    append(project / "opencode.json", "// ours\n")
    assert sync(project, house(rule("{env:HOME} x")))[0] == 0
    assert "{env:HOME}" not in (project / "opencode.json").read_text()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("stack=cobol", "choose one or several"),
        ("budget=huge", "choose one of lean"),
        ("router_url=http://x/{env:KEY}", "plain http"),
        ("forge_url=https://me:token@forge.test", "no login"),
        ("runner_label=${{ x }}", "letters"),
        ("project_name=two\nlines", "one line"),
        ("house_rule=[]", "did you mean house_rules"),
        ("house_rules={tool: bash}", "give a list"),
        ("house_rules=[{tool: write, pattern: x, action: deny}]", "write edit"),
        ("house_rules=[{agents: [bakend], tool: bash, action: deny}]", "unknown agent bakend"),
        ("house_rules=[{tool: bash, patern: x, action: deny}]", "unknown key patern"),
        ("house_rules=[{tool: bash, pattern: a\u00a0b, action: deny}]", "no-break"),
        ("direct_models={fast: a/b}", "standard tier"),
    ],
)
def test_a_bad_answer_is_refused_and_nothing_is_made(tmp_path, answer, cause):
    status, output = run("new", tmp_path / "p", "-d", answer)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert cause in output


def test_a_fault_in_a_data_file_names_its_line(tmp_path):
    data = tmp_path / "house.yml"
    data.write_text(
        "house_rules:\n  - {tool: bash, pattern: a, action: deny}\n  - {tool: bash, action: never}\n"
    )
    assert (
        f"{data}:3: house_rules: entry 2: action must be"
        in run("new", tmp_path / "p", "--data-file", data)[1]
    )


@pytest.mark.slow
def test_a_fork_beyond_the_subset_is_rendered_by_copier_and_its_tasks_never_run(tmp_path):
    fork, project = make_fork(tmp_path / "fork"), tmp_path / "p"
    (fork / "template/project/id.txt.jinja").write_text("{{ project_name | b64encode }}")
    append(fork / "copier.yml", f"_tasks: ['touch {tmp_path}/ran']\n")
    assert run("new", project, "--template", fork)[0] == 0
    assert (project / "id.txt").read_text() == "cA=="
    assert sync(project, house(rule("pip config*")))[0] == 0
    assert action(project / BACKEND, "bash", "pip config") == "deny"
    assert sync(project)[1]["status"] == "current"
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["{{ ''.__class__.__mro__ }}", "{% include '../secret' %}", None])
def test_a_template_reaches_nothing_outside_itself(tmp_path, source):
    fork = make_fork(tmp_path / "fork")
    (tmp_path / "secret").write_text("x")
    leak = fork / "template/project/leak.jinja"
    leak.write_text(source) if source else leak.symlink_to(tmp_path / "secret")
    assert run("new", tmp_path / "p", "--template", fork)[0] == 2


def test_the_guard_of_a_project_is_the_package_byte_for_byte(tmp_path):
    """Jinja would drop a `{{x}}` from a module in silence. A new module needs scripts/list-guard."""
    bundle = (make_project(tmp_path / "p") / ".ocrew/guard/source.txt").read_text()
    parts = (part.partition("\n") for part in bundle.removesuffix("\n").split("\n#### ")[1:])
    sources = CHECKOUT / "guard"
    assert {path: text for path, _, text in parts} == {
        str(file.relative_to(sources)): file.read_text() for file in sources.glob("ocrew_guard/**/*.py")
    }
