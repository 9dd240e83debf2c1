"""When a 0.1.0 project gets the open shell, nothing that its owner had closed reopens."""

import re
import shutil

import pytest

from tests.support.fleet import BACKEND, action, header, house, replace, rule, run, sync
from tests.support.released import project_from_0_1_0

QA = ".opencode/agents/qa.md"
LAST = '    "git rebase *": deny\n'


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return project_from_0_1_0(tmp_path_factory.mktemp("released"))


@pytest.fixture
def project(released, tmp_path):
    return shutil.copytree(released, tmp_path / "shop", symlinks=True)


def deleted(pattern):
    return f'    "{pattern}": allow\n', ""


def added(*lines):
    return LAST, LAST + "".join(f"    {line}\n" for line in lines)


EDITS = {
    "deleted allows": (
        [deleted("rm *"), deleted("pip *"), deleted("pwd")],
        {"rm -rf a": "deny", "pip install x": "deny", "pwd": "deny", "du -sh": "allow", "sudo ls": "deny"},
    ),
    "a deleted allow with an exception that stayed": (
        [deleted("python3 *"), ('"true *"', '"python3 -m pytest *"')],
        {"python3 -c 1": "deny", "python3 -m pytest -q": "allow"},
    ),
    "a deleted allow that a wider one covered": (
        [deleted("sed -n *"), added('"sed *": allow')],
        {"sed -n 1p a": "allow"},
    ),
    "a narrowed allow": (
        [('"rm *": allow', '"rm -f build/*": allow')],
        {"rm -f build/a": "allow", "rm -r src": "deny"},
    ),
    "allows set to ask and to deny": (
        [('"kill *": allow', '"kill *": ask'), ('"uv *": allow', '"uv *": deny')],
        {"kill 1": "ask", "uv sync": "deny", "du": "allow"},
    ),
    "an allow set to ask, before a deny of the template": (
        [('"uv *": allow', '"uv *": ask')],
        {"uv sync": "ask", "uv publish": "deny"},
    ),
    "the owner's allows of what the template now denies": (
        [added('"kubectl apply *": allow', '"sudo apt-get install *": allow')],
        {"kubectl apply -f a": "allow", "sudo apt-get install x": "allow", "sudo ls": "deny"},
    ),
    "the owner's wide allow, before the template's denies": (
        [('    "pwd": allow\n', '    "pwd": allow\n    "git *": allow\n')],
        {"git stash pop": "deny", "git push": "deny", "git shortlog": "allow"},
    ),
    "a deny at the top, with the template's exceptions after it": (
        [("  bash:\n", '  bash:\n    "curl *": deny\n    "rm -rf *": deny\n')],
        {"curl https://a.test": "deny", "curl http://localhost:1": "allow", "rm -rf a": "deny"},
    ),
    "a deleted deny": ([('    "uv publish *": deny\n', "")], {"uv publish": "allow", "npm publish": "deny"}),
    "a default of the owner's": (
        [("  bash:\n", '  bash:\n    "*": ask\n')],
        {"du": "ask", "ls": "allow", "git push": "deny"},
    ),
    "a default of the owner's for all tools": (
        [('  "*": deny\n', '  "*": ask\n')],
        {"du": "ask", "ls": "allow"},
    ),
}
# These are conflicts until a person declines the deny.
LIFT_A_DENY = (
    "the owner's allows of what the template now denies",
    "a deleted deny",
    "a default of the owner's",
    "a default of the owner's for all tools",
)


def assert_upgrade(project, expected, *options, lifts_a_deny=False):
    status, report = sync(project, *options)
    if lifts_a_deny:
        assert status == sync(project)[0] == 1
        status, report = sync(project, "--resolve", "mine")
        assert report["proof"]["declined"]
    assert (status, report["conflicts"]) == (0, [])
    assert {command: action(project / BACKEND, "bash", command) for command in expected} == expected
    assert sync(project)[1]["status"] == "current"
    return report


@pytest.mark.slow
@pytest.mark.parametrize("name", EDITS)
def test_a_hand_edit_keeps_its_effect(project, name):
    edits, expected = EDITS[name]
    for old, new in edits:
        replace(project / BACKEND, old, new)

    assert_upgrade(
        project,
        expected | {"make deploy-all": "deny", "pip config list": "deny"},
        lifts_a_deny=name in LIFT_A_DENY,
    )

    assert action(project / QA, "bash", "rm a") == "allow"


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("", {"ls": "deny", "du": "deny"}),
        ("  bash: deny\n", {"ls": "deny", "du": "deny"}),
        ("  bash: ask\n", {"ls": "ask", "du": "ask"}),
        ('  bash: {"pytest *": allow}\n', {"pytest": "allow", "ls": "deny", "du": "deny"}),
    ],
)
def test_a_shell_that_the_owner_replaced_stays_theirs(project, block, expected):
    path = project / BACKEND
    path.write_text(re.sub(r"  bash:\n(    .*\n)+", block, path.read_text()))

    sync(project)

    assert {command: action(path, "bash", command) for command in expected} == expected


def test_the_sync_says_what_became_a_deny_and_drops_the_needless_allows(project):
    replace(project / BACKEND, *deleted("rm *"))
    (project / BACKEND).write_bytes((project / BACKEND).read_bytes().replace(b"\n", b"\r\n"))

    report = assert_upgrade(project, {"rm a": "deny"})

    assert "`rm *`, whose allow you had deleted, is now a deny" in [note["text"] for note in report["notes"]]
    shell = header(project / BACKEND)["permission"]["bash"]
    assert [pattern for pattern, verdict in shell.items() if verdict == "allow"] == ["*"]


def test_the_sync_shows_the_opening_once(project):
    output = run("sync", project)[1]

    assert "backend, devops, frontend, qa, reviewer: `bash` deny → allow (WIDENS)" in output
    assert "git log" not in output


@pytest.mark.slow
def test_a_house_deny_in_the_same_sync_outranks_the_owners_wide_allow(project):
    replace(project / BACKEND, *added('"kubectl *": allow'))

    assert_upgrade(
        project, {"kubectl exec a": "deny", "kubectl get pods": "allow"}, house(rule("kubectl exec *"))
    )


def test_new_denies_follow_the_owners_allow_of_a_whole_program_and_the_sync_says_so(project):
    replace(project / BACKEND, *added('"docker *": allow', '"helm*": allow'))

    report = assert_upgrade(
        project, {"docker ps": "allow", "docker push a": "deny", "helm install a": "deny"}
    )

    assert any(
        "follow your broader allows" in note["text"] and "`docker push *`" in note["text"]
        for note in report["notes"]
    )


def test_the_owners_word_on_paths_outside_the_project_stays(project):
    replace(project / BACKEND, "  bash:\n", "  external_directory: deny\n  bash:\n")

    assert_upgrade(project, {"du": "allow"})

    assert action(project / BACKEND, "external_directory", "/tmp/*") == "deny"
    assert action(project / QA, "external_directory", "/tmp/*") == "allow"
