"""A deny holds however the command is spelt, and its refusal says how to go on."""

import json
import random
import re
import shlex
import shutil

import pytest

from tests.guard.driver import Agent, put
from tests.rules.crew import LAST_COMMAND, Crew, add_rules
from tests.support.projects import git, make_project

DENIED = (
    *("git commit -m x", "git push origin main", "git stash pop", "git add .", "git tag v1", "git merge a"),
    *("npm publish", "cargo publish", "twine upload dist/a", "docker push a", "kubectl apply -f a"),
    *("terraform apply", "sudo ls", "psql prod", "aws s3 rm a"),
)
DISGUISES = (
    *("A=1 B='x y' {}", "/usr/bin/{}", "\\{}", "timeout -k 1 5m {}", "env -i PATH=/bin {}", "nohup {} &"),
    *("nice -n 5 {}", "time {}", "command {}", "exec {}", "ls | xargs -I _ -n 1 {}", "find . -exec {} \\;"),
    *("uv run --with x {}", "npx -y {}", "poetry run {}", "bundle exec {}", "python3 -m {}", "watch -n 1 {}"),
)
SCRIPTS = ("sh -c {}", "bash -lc {}", "eval {}", "echo {} | sh", "env -S {}", 'c={}; eval "$c"')
AS_DATA = ("echo {}", "grep -rn {} .", "cat > notes <<'END'\n{}\nEND", "git log --grep {}", "ls # {}")


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("denies") / "app")
    add_rules(project, "backend", LAST_COMMAND, '"psql prod*": deny', '"aws s3 rm *": deny')
    return project


@pytest.fixture
def project(fresh, tmp_path):
    return shutil.copytree(fresh, tmp_path / "app", symlinks=True)


@pytest.fixture(scope="module")
def crew(fresh):
    return Crew(fresh)


def disguised(rng, command):
    source = rng.choice(DISGUISES).format(command)
    for _ in range(rng.randrange(3)):
        source = rng.choice(SCRIPTS).format(shlex.quote(source))
    return source


def test_no_disguise_hides_a_deny_and_no_mention_raises_one(crew):
    rng = random.Random(1)
    commands = [disguised(rng, command) for command in DENIED * 20]
    harmless = [disguised(rng, "git status") for _ in range(50)]
    mentions = [rng.choice(AS_DATA).format(shlex.quote(command)) for command in commands]

    assert crew.refused("backend", commands) == commands
    assert crew.refused("backend", harmless + mentions) == []


def test_options_quoting_and_other_names_hide_no_deny(crew):
    commands = [
        *("git -C . -c a=b --no-pager commit", "\"git\" 'pu'sh", "git  push", "g=git; $g push"),
        *("$(which git) push", "echo push | xargs git", "((git push) && ls)", "echo `git push`"),
        *("npm --registry http://a --silent publish", "kubectl -n prod --context=a apply -f a"),
        *("docker --debug compose -f a.yml push", "docker buildx build --push .", "cargo +nightly publish"),
        *("terraform -chdir=infra apply", "./mvnw -B clean deploy", "./gradlew build :lib:publish"),
        *("npx vercel@latest --prod", "python3.12 -m twine upload a", "uv --directory a run twine upload a"),
        *(
            "aws --profile a s3 --quiet rm a",
            "bash <<'END'\nls\ngit push\nEND",
            "cat <<END\n$(git push)\nEND",
        ),
        *(
            "git branch topic",
            "git branch -D a",
            "git config user.name x",
            "git remote add a b",
            "git stash -u",
        ),
    ]
    assert crew.refused("backend", commands) == commands


def test_only_a_scratch_repository_is_open_to_git_writes(crew, fresh):
    commands = [
        *("(cd /tmp/r); git commit", f"cd /tmp/r && git -C {fresh} commit", "cd $SOMEWHERE && git commit"),
        *("cd /tmp/r && git push", f"cd /tmp/r; GIT_DIR={fresh}/.git git commit", "cd ~/other && git commit"),
    ]
    assert crew.refused("backend", commands) == commands
    handed_on = crew.guard.judge(crew.setups[0], "backend", "bash", "cd '/tmp/a b'; git clean -fd").text
    assert handed_on == "cd '/tmp/a b'; git -C '/tmp/a b' clean -fd"


def test_an_owners_exceptions_and_lists_of_allows_keep_their_meaning(project):
    denies = ('"pip *": deny', '"npm *": deny', '"./scripts/ship.sh *": deny')
    add_rules(project, "backend", LAST_COMMAND, *denies, '"uv run pip *": allow', '"npm test *": allow')
    add_rules(project, "backend", LAST_COMMAND, '"timeout *": allow')
    add_rules(project, "qa", LAST_COMMAND, '"*": deny', '"uv run *": allow')
    qa = project / ".opencode/agents/qa.md"
    qa.write_text(re.sub(r'(bash:\n.*\n)    "\*": allow\n', r"\1", qa.read_text()))
    crew = Crew(project)

    refused = ["timeout 5 pip list", "timeout 5 npm ci", "bash scripts/ship.sh", "cd scripts && ./ship.sh"]
    assert crew.refused("backend", [*refused, "uv run pip list", "timeout 5 npm test"]) == refused
    assert crew.refused("qa", ["uv run pytest", "pytest"]) == ["pytest"]
    assert "Use a command that is allowed: `uv run *`" in crew.refusal("qa", "bash", "pytest")


def test_a_wrapper_does_not_spare_the_persons_question(project):
    add_rules(project, "backend", LAST_COMMAND, '"docker run *": ask')
    crew = Crew(project)

    assert crew.refusal("backend", "bash", "docker run a") is None
    assert "needs the person's consent" in crew.refusal("backend", "bash", "timeout 9 docker run a")


def test_a_project_wide_deny_outlasts_a_roles_open_shell(project):
    config = json.loads((project / "opencode.json").read_text())
    config["permission"] |= {"bash": {"wget *": "deny"}, "external_directory": "deny"}
    (project / "opencode.json").write_text(json.dumps(config))
    crew = Crew(project)

    assert crew.refused("backend", ["wget a", "curl a"]) == ["wget a"]
    assert "external_directory rule" in crew.refusal("backend", "read", "/usr/include/stdio.h")
    assert "external_directory rule" in crew.refusal("backend", "bash", "cd /usr/include")


@pytest.mark.parametrize(
    ("call", "parts"),
    [
        (("backend", "bash", "ls && nice npm publish"), ("`npm publish`", '"npm publish *": deny', "report")),
        (("backend", "bash", "git commit -m 'a\nb'"), ("`git commit -m a b`", '"git commit *"', "devops")),
        (("devops", "bash", "git tag v1"), ("`git tag v1`", "may write git", "crew_git")),
        (("backend", "bash", "git mv a b"), ("`git mv a b`", "plain `mv`")),
        (("backend", "bash", "git rm a"), ("`git rm a`", "plain `rm`")),
        (("backend", "bash", "git checkout -- a"), ("undo: true",)),
        (("backend", "bash", "sudo apt install a"), ('"sudo *": deny', "without root")),
        (("backend", "bash", "echo 'open"), ("cannot read", "missing '", "Mend")),
        (("backend", "bash", "git push " + "a" * 9000), ("...`",)),
        (("qa", "edit", "src/app.py"), ("`src/app.py`", '"*": deny', "backend, frontend")),
        (("backend", "edit", ".gitlab-ci.yml"), ('"*.gitlab-ci.yml": deny', "work for devops")),
        (("orchestrator", "task", "general"), ("`general`", "Delegate to one of: frontend")),
    ],
)
def test_a_refusal_names_the_part_the_rule_and_the_way_on(crew, call, parts):
    refusal = crew.refusal(*call)
    assert [part for part in parts if part not in refusal] == [], refusal


def test_the_way_to_take_back_a_change_works_without_writing_git(project):
    put(project, {"src/a.py": "a = 1\n", "src/b.bin": "\0one"})
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Start")
    staged = git(project, "ls-files", "--stage")
    refusal = Crew(project).refusal("backend", "bash", "git restore src")
    assert "call crew_claim with those `paths` and `undo: true`" in refusal

    with Agent(project, "backend") as backend:
        backend.shell("echo 'a = 2' > src/a.py; rm src/b.bin")
        assert len(git(project, "status", "--porcelain").splitlines()) == 2
        backend.tool("crew_claim", paths=["src/a.py", "src/b.bin"], undo=True)

    assert git(project, "ls-files", "--stage") == staged
    assert git(project, "status", "--porcelain") == ""
