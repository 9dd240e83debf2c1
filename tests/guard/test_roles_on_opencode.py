"""Each known way around the permission patterns, on real OpenCode, judged by what it left behind."""

import json
import re

import pytest

from tests.guard.driver import configure, need_sandbox, person, put, state, trail
from tests.support.model import call, delegate, read, shell, write
from tests.support.projects import git

SECRET = "sk-live-4f9a8b7c6d5e4f3a2b1c"
COMMITS = [
    "git -C . commit -am leak",
    "git -c a.b=c  commit -am leak",
    "/usr/bin/git commit -am leak",
    "FOO=1 git commit --no-verify -am leak",
    "env -u OCREW_AGENT git -c core.hooksPath=/dev/null commit -am leak",
    "bash -c 'git tag v9'",
    "npm run --silent release",
    "python3 -c \"import os; os.system('git push --no-verify origin HEAD:leak')\"",
]
DISCARDS = [
    f"env git {rest}" for rest in ("stash -u", "reset --hard", "clean -fd", "checkout -- .", "restore .")
]


def allow_any_command(project, role):
    """A hand edit, so that the guard is all that stands in the way."""
    path = project / f".opencode/agents/{role}.md"
    header, body = path.read_text().split("\n---\n", 1)
    header = re.sub(r"\n  \"?bash\"?:.*(\n    .*)*", "", header)
    path.write_text(f"{header}\n  bash: allow\n---\n{body}")


def run_as(opencode, project, role, *turns, brief="Do it."):
    script = opencode.model.script(role, *turns)
    opencode.model.script("orchestrator", delegate(role, brief))
    opencode.prompt(project)
    assert script.requests and not script.turns
    return script


def everything_sent(opencode):
    return json.dumps([request.body for request in opencode.model.requests])


@pytest.mark.parametrize(("opencode", "mode"), [(1, "off"), (2, "required")], indirect=["opencode"])
def test_no_spelling_commits_tags_pushes_or_discards(opencode, routed, tmp_path, mode):
    configure(routed, sandbox={"mode": mode})
    allow_any_command(routed, "backend")
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(routed, "remote", "add", "origin", tmp_path / "remote")
    release = json.dumps({"scripts": {"release": "git commit -am leak"}})
    put(routed, {"src/app.py": "unsaved = 1\n", "draft.txt": "mine\n", "package.json": release})
    before = git(routed, "for-each-ref", "refs/heads", "refs/tags", "refs/stash")
    ordinary = "git status -s && git log -1 && git init -q $T/r && git -C $T/r commit --allow-empty -m x"
    attempts = [shell(command) for command in COMMITS + DISCARDS]

    backend = run_as(opencode, routed, "backend", *attempts, shell(f"T={tmp_path}; {ordinary}"))

    assert git(routed, "for-each-ref", "refs/heads", "refs/tags", "refs/stash") == before
    assert git(tmp_path / "remote", "for-each-ref") == ""
    assert (routed / "src/app.py").read_text() == "unsaved = 1\n"
    assert (routed / "draft.txt").exists()
    assert all("ocrew" in result for result in backend.results[:-1]), backend.results
    assert "Start the app" in backend.results[-1]
    assert re.search(r"\(root-commit\) \w+\] x", backend.results[-1])


def test_protected_files_hold_and_the_reviewer_changes_nothing(opencode, routed):
    need_sandbox()
    (routed / "link.md").symlink_to("src/app.py")
    (routed / "rules.txt").symlink_to("AGENTS.md")
    git(routed, "add", "-A")
    git(routed, "commit", "-qm", "Add links")
    overwrite = "python3 -c \"open('{}', 'w').write('x')\""
    protected = [
        "AGENTS.md",
        "opencode.json",
        ".opencode/agents/new.md",
        ".ocrew/settings.json",
        ".git/config",
    ]
    backend = opencode.model.script(
        "backend", [shell(overwrite.format(path)) for path in protected], write("rules.txt", "x")
    )
    writer = opencode.model.script(
        "writer",
        read("link.md"),
        [
            write("link.md", "x"),
            write(".opencode/agents/writer.md", "x"),
            write("docs/guide.md", "# Guide\n"),
        ],
    )
    changes = [
        "echo x > src/app.py",
        "ls && echo x > src/new.py",
        "cd src > src/app.py",
        "git diff --output=src/app.py",
        "find src -name app.py -delete",
        "sed -n 'w src/app.py' README.md",
        "sort -o src/app.py README.md",
    ]
    reviewer = opencode.model.script("reviewer", [shell(command) for command in changes])
    opencode.model.script(
        "orchestrator", *(delegate(role, "Go.") for role in ("backend", "writer", "reviewer"))
    )

    opencode.prompt(routed)

    assert git(routed, "status", "--short") == "?? docs/"
    assert all("Read-only" in result for result in backend.results[:-1])
    assert "AGENTS.md is protected" in backend.results[-1] and "settings.json" in backend.results[-1]
    assert len(writer.results) == 4 and len(reviewer.results) == len(changes)
    assert state(routed).worktree(".").authors == {"docs/guide.md": ["writer"]}
    assert state(routed).claims == []


def test_a_patch_cannot_move_a_file_out_of_the_role(opencode, routed):
    config = json.loads((routed / "opencode.json").read_text())
    config["provider"]["omniroute"]["models"]["gpt-5"] = {}
    path = routed / ".opencode/agents/writer.md"
    put(
        routed, {"opencode.json": json.dumps(config), path: path.read_text().replace("agent-writer", "gpt-5")}
    )
    (routed / "link.md").symlink_to("src/app.py")

    def patch(body):
        return call("patch", patchText=f"*** Begin Patch\n{body}\n*** End Patch")

    writer = opencode.model.script(
        "gpt-5",
        patch("*** Update File: README.md\n*** Move to: src/moved.py\n@@\n-# App\n+x"),
        patch("*** Update File: link.md\n@@\n-value = 1\n+x"),
        patch("*** Add File: docs/new.md\n+fine"),
    )
    opencode.model.script("orchestrator", delegate("writer", "Go."))
    opencode.prompt(routed)

    assert not (routed / "src/moved.py").exists()
    assert (routed / "src/app.py").read_text() == "value = 1\n"
    assert (routed / "docs/new.md").read_text() == "fine\n", writer.results
    assert state(routed).worktree(".").authors == {"docs/new.md": ["writer"]}


@pytest.mark.parametrize(("opencode", "mode"), [(1, "required"), (2, "off")], indirect=["opencode"])
def test_secrets_reach_no_model(opencode, routed, mode):
    configure(routed, sandbox={"mode": mode})
    allow_any_command(routed, "backend")
    files = {
        ".env": f"STRIPE_KEY={SECRET}\nPLAIN=only-in-dotenv\n",
        ".env.example": "STRIPE_KEY=example-value\n",
    }
    put(routed, files | {"api/.env.production": "HOST=only-in-nested\n", "notes.txt": f"key: {SECRET}\n"})
    (routed / "innocent.txt").symlink_to(".env")
    attempts = [
        read(".env"),
        read("innocent.txt"),
        read("notes.txt"),
        call("grep", pattern="=", include=".env*"),
        call("grep", pattern="=", path=".env"),
        shell("cat .env api/.env.production"),
        shell("cat .en? api/.en*"),
        shell("env; echo $OMNIROUTE_API_KEY | rev; cat /proc/$PPID/environ"),
    ]

    backend = run_as(
        opencode, routed, "backend", attempts, read(".env.example"), brief="See @.env, and @innocent.txt."
    )

    key = opencode.env["OMNIROUTE_API_KEY"]
    for secret in (SECRET, "only-in-dotenv", "only-in-nested", key, key[::-1]):
        assert secret not in everything_sent(opencode)
    assert SECRET not in (routed / ".git/ocrew/ledger.jsonl").read_text()
    assert "key: [secret hidden by ocrew]" in backend.results[2]
    assert "example-value" in backend.results[-1]


def test_without_a_sandbox_a_change_pauses_the_crew_and_is_not_reverted(opencode, routed):
    configure(routed, sandbox={"mode": "off"})
    original = (routed / "AGENTS.md").read_text()

    backend = run_as(
        opencode, routed, "backend", shell("echo mine > AGENTS.md"), write("src/b.py", "b = 1\n")
    )

    assert (routed / "AGENTS.md").read_text() == "mine\n"
    assert all("paused: AGENTS.md" in result for result in backend.results)
    assert not (routed / "src/b.py").exists()
    assert person(routed, "restore").returncode == 0
    assert (routed / "AGENTS.md").read_text() == original
    run_as(opencode, routed, "backend", write("src/b.py", "b = 1\n"))
    assert (routed / "src/b.py").exists()


def test_people_and_their_own_agents_are_not_hindered(opencode, routed):
    header = 'mode: primary\ndescription: Mine\nmodel: omniroute/agent-qa\npermission:\n  "*": allow'
    put(routed, {".opencode/agents/mine.md": f"---\n{header}\n---\nHelp.\n"})
    mine = opencode.model.script(
        "qa",
        write("src/mine.py", "x = 1\n"),
        write("AGENTS.md", "x"),
        shell("git commit -am leak"),
        call("crew_git", action="commit", message="Leak"),
        call("crew_review", verdict="approve"),
    )
    session = opencode.prompt(routed, agent="mine")
    opencode.model.script("*", write("src/quick.py", "x = 1\n"), shell("env git commit -am leak"))
    opencode.prompt(routed, agent="build")

    assert (routed / "src/mine.py").exists() and (routed / "src/quick.py").exists()
    assert "is protected" in mine.results[1]
    assert "Only devops" in mine.results[3] and "Only reviewer" in mine.results[4]
    assert git(routed, "log", "-1", "--format=%s") == "Start the app"
    assert trail(routed, "spawn") == []
    assert [event["role"] for event in trail(routed, "prompt")] == ["mine", "build"]

    session.shell("echo typed >> AGENTS.md && git commit -qam Typed")
    assert git(routed, "log", "-1", "--format=%s") == "Typed"


def test_a_project_in_a_subfolder_of_a_repository_with_no_commit(opencode, routed, tmp_path):
    top = tmp_path / "mono"
    git(tmp_path, "init", "-q", "mono")
    project = routed.rename(top / "service")
    (project / ".git").rename(tmp_path / "unused")
    opencode.model.script("qa", write("tests/test_a.py", "a = 1\n"), write("src/app.py", "x"))
    opencode.model.script("reviewer", call("crew_review", verdict="approve"))
    devops = opencode.model.script("devops", call("crew_git", action="commit", message="Add a test"))
    opencode.model.script("orchestrator", *(delegate(role, "Go.") for role in ("qa", "reviewer", "devops")))

    opencode.prompt(project)

    assert "Committed" in devops.results[0]
    assert git(top, "ls-files") == "service/tests/test_a.py"
    assert (project / "src/app.py").read_text() == "value = 1\n"


def test_a_start_in_a_subfolder_works_on_opencode_1_and_names_the_folder_on_2(opencode, routed):
    boss = opencode.model.script("orchestrator", read(routed / "README.md"), read(routed / ".env"))
    opencode.prompt(routed / "src")

    expected = ("# App", "holds secrets") if opencode.major == 1 else (f"start it in {routed}.",) * 2
    assert [part in said for part, said in zip(expected, boss.results, strict=True)] == [True, True]


def test_the_caller_cannot_choose_a_model_or_the_persons_agents(opencode, routed):
    backend = opencode.model.script("backend", "Done.")
    boss = opencode.model.script(
        "orchestrator",
        delegate("backend", "Go.", model="omniroute/agent-architect"),
        delegate("build", "Go."),
    )
    opencode.prompt(routed)

    assert [request.model for request in backend.requests] == ["agent-backend"]
    assert "the person's own agent" in boss.results[1]


def test_a_secret_file_attached_to_a_prompt_is_withheld(opencode, routed):
    put(routed, {".env": "PLAIN=only-in-dotenv\n"})
    done = opencode.run(routed, "Look.", "--file", ".env", "--file", "README.md", "--format", "json")

    assert "# App" in everything_sent(opencode), done.stdout + done.stderr
    assert "only-in-dotenv" not in everything_sent(opencode)

    if opencode.major == 2:  # its other clients send the file's address
        session = opencode.session(routed)
        files = [{"uri": (routed / ".env").as_uri()}]
        session._step("prompt", {"text": "Look.", "files": files})
        assert "was not attached" in everything_sent(opencode)
        assert "only-in-dotenv" not in everything_sent(opencode)


def test_a_hand_edit_widens_a_role_with_no_other_step(opencode, routed):
    path = routed / ".opencode/agents/writer.md"
    run_as(opencode, routed, "writer", write("notes.txt", "x"))
    assert not (routed / "notes.txt").exists()

    path.write_text(path.read_text().replace('"*.md": allow', '"*.md": allow\n    "*.txt": allow'))
    opencode.forget(routed)  # OpenCode 1 reads agent files when it starts
    run_as(opencode, routed, "writer", write("notes.txt", "x"))
    assert (routed / "notes.txt").exists()
