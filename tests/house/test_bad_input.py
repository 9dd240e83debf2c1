"""Rules that would match nothing, and answers too large to store."""

import copier
import pytest

from tests.house.samples import answers_of, typed, write_house
from tests.support.fleet import BACKEND, action, commit_all, make_fork, replace, rule, run, snapshot, sync

MENDED = [
    ("bash", "\u201cssh *\u201d", "ssh x"),
    ("bash", "scp * ", "scp x"),
    ("bash", "\tftp *\n", "ftp x"),
    ("bash", "npm owner:*", "npm owner add"),
    ("bash", "npm run e2e:*", "npm run e2e:prod"),
    ("read", "./vault/*", "vault/a"),
    ("read", "private/", "private/a"),
    ("edit", "**/legal/*", "legal/a"),
    ("edit", "**/legal/*", "docs/legal/a"),
]


def test_a_slip_with_one_meaning_is_mended(project):
    assert (
        sync(project, *typed(house_rules=[rule(pattern, tool=tool) for tool, pattern, _ in MENDED]))[0] == 0
    )
    assert {action(project / BACKEND, tool, call) for tool, _, call in MENDED} == {"deny"}
    assert action(project / BACKEND, "bash", "npm run e2e") == "allow"


@pytest.mark.parametrize(
    ("tool", "pattern", "cause"),
    [
        ("web_fetch", "*", "write webfetch"),
        ("todo_write", "*", "write todowrite"),
        ("crew_gti", "*", "crew_git"),
        ("forge_pr_opne*", "*", "forge_pr_open"),
        ("mcp__docs__search", "*", "without mcp__"),
        ("crew_git", "push*", "takes no pattern"),
        ("docs_*", "delete", "takes no pattern"),
        ("task", "devop", "write devops"),
        ("task", "Reveiwer", "write reviewer"),
        ("task", "@backend", "write backend"),
        ("bash", "git commit -m \u201cwip*", "curly quote"),
        ("bash", "git push \u2013force*", "typographic dash"),
        ("bash", "curl * | sh", "matched alone"),
        ("bash", "^rm .*", "no regular expression"),
        ("bash", "'rm *'", "no quotes of its own"),
        ("bash", "Bash(rm:*)", "the command alone"),
        ("bash", "{npm,yarn} publish*", "braces"),
        ("read", "*.{pem,crt}", "only * and ?"),
        ("read", "/vault/*", "top folder"),
        ("edit", "!docs/*", "negated"),
        ("edit", "docs//*", "tidies"),
    ],
)
def test_a_deny_that_would_match_nothing_is_refused(tmp_path, tool, pattern, cause):
    status, output = run("new", tmp_path / "p", *typed(house_rules=[rule(pattern, tool=tool)]))
    assert (status, cause in output) == (2, True), output


def test_unusual_rules_that_do_match_pass(project):
    rules = [
        *(rule("*", tool=tool) for tool in ("crew_v*", "forge_pr_open", "their_server_*")),
        *(rule(name, tool="task") for name in ("implementer", "devops", "db")),
        *(rule(command) for command in ("grep 'a|b' *", "find * -exec * \\;")),
        *(rule(path, tool="edit") for path in ("app/[id]/*", "../other/*", "it\u2019s/*")),
        rule("~/.config/*", tool="external_directory"),
    ]
    status, output = run("sync", project, "--dry-run", *typed(house_rules=rules))
    assert status == 0, output


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        f"house_prompts: [{{text: {'word ' * 100_000}}}]",
        "house_prompts:\n" + "".join(f"- text: {n} {'word ' * 19_000}\n" for n in range(8)),
        f"house_prompts:\n- &a {{text: {'x' * 1_000_000}}}\n" + "- *a\n" * 20_000,
        f"house_prompts:\n- text: &a {'x' * 1_000_000}\n" + "- text: *a\n" * 20_000,
        f"project_name: {'x' * 2_000_000}",
        "house_rules:\n" + "- {tool: bash, action: deny}\n" * 6000,
    ],
    ids=["one prompt", "many prompts", "aliased entry", "aliased text", "name", "rules"],
)
def test_a_huge_answer_is_refused_before_anything_is_written(project, tmp_path, text):
    (tmp_path / "house.yml").write_text(text)
    before = snapshot(project)
    for command in (["sync", project], ["new", tmp_path / "p"]):
        status, output = run(*command, "--data-file", tmp_path / "house.yml")
        assert status != 0 and "limit" in output, output[:500]
    assert (snapshot(project), (tmp_path / "p").exists()) == (before, False)


@pytest.mark.slow
def test_stock_copier_keeps_a_house_and_never_drops_a_faulty_one(tmp_path):
    fork, project = make_fork(tmp_path / "fork"), tmp_path / "p"
    house = write_house(tmp_path / "house.yml", house_rules=[rule("ssh *")])
    assert run("new", project, "--template", fork, "--house", house)[0] == 0
    before = answers_of(project)
    copier.run_update(project, defaults=True, overwrite=True, quiet=True)
    assert answers_of(project) == before

    replace(project / ".copier-answers.yml", "tool: bash", "tool: web_fetch")
    commit_all(project)
    with pytest.raises(ValueError, match="write webfetch"):
        copier.run_recopy(project, defaults=True, overwrite=True, quiet=True)
