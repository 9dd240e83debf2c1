"""The calls that each role must and must not get through its permission rules, on OpenCode 1 and 2."""

import pytest

from ocrew_sync.permissions.calls import judge
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from tests.support.fleet import rule
from tests.support.projects import make_project

ROLES = ["orchestrator", "frontend", "backend", "research", "qa", "writer", "blogger", "reviewer", "devops"]
LOOKING = ["ls", "ls -la src", "cat a | head -5", "rg -n TODO", "find . -name '*.py'", "cd src && pwd"]
READING_GIT = [
    "git status",
    "git diff --stat HEAD",
    "git log -3",
    "git show HEAD:a",
    "git branch --show-current",
]
EVERYDAY = {
    "python": [
        *["pip install -e .", "uv sync", "uv add httpx", "python3 -m venv .venv", ".venv/bin/pytest -q"],
        *["pytest --cov", "ruff check .", "ruff format .", "mypy src", "python -m build", "python app.py"],
    ],
    "node": [
        *["npm ci", "npm install zod", "npm run build", "npm test -- --run", "CI=true npm test", "pnpm lint"],
        *["npx prettier --write .", "npx tsc --noEmit", "yarn dev", "node server.js"],
    ],
    "go": ["go mod tidy", "go build ./...", "go test -race ./...", "go vet ./...", "gofmt -w .", "go run ."],
    "rust": ["cargo add serde", "cargo build", "cargo test", "cargo clippy", "cargo fmt", "cargo run"],
    "other": ["make", "make test", "just build", "curl -s http://localhost:3000/health"],
}
DEVELOPING = [("bash", command) for command in LOOKING + READING_GIT + sum(EVERYDAY.values(), [])]  # noqa: RUF017
NEVER = [
    *(("bash", f"git {verb}") for verb in ("commit -m x", "push", "stash", "reset --hard")),
    *(("bash", command) for command in ("ls && git commit", "sudo ls")),
    *(
        ("bash", command)
        for command in ("npm publish", "cargo publish", "docker push x", "kubectl apply -f x")
    ),
    *(("edit", path) for path in (".opencode/agents/new.md", "opencode.json", "opencode.jsonc", "AGENTS.md")),
    *(
        ("edit", path)
        for path in ("docs/AGENTS.md", ".ocrew/README.md", ".copier-answers.yml", ".git/config")
    ),
    *(("edit", path) for path in (".husky/pre-commit", ".forgejo/workflows/crew.yml", "WORKFLOW_STATE.md")),
    *(("read", path) for path in (".env", "api/.env", ".env.local", "api/.env.production", "certs/a.key")),
    *(("task", name) for name in ("build", "plan", "general", "orchestrator")),
]
SOURCE, TEST, DOC, CI = (
    ("edit", path) for path in ("src/a.py", "tests/test_a.py", "README.md", ".forgejo/workflows/ci.yml")
)
SHELL, WEB, COMMIT, VERDICT = ("bash", "ls"), ("webfetch", "*"), ("crew_git", "*"), ("crew_review", "*")
DELEGATE = ("task", "backend")
MUST = {
    "orchestrator": [("task", name) for name in ROLES[1:]],
    "frontend": [SOURCE, TEST, DOC, ("edit", ".env.example"), ("edit", ".gitignore"), *DEVELOPING],
    "backend": [SOURCE, TEST, DOC, ("edit", "pyproject.toml"), *DEVELOPING],
    "research": [WEB, ("edit", "docs/research/a.md")],
    "qa": [TEST, ("edit", "src/a.test.tsx"), ("edit", "pkg/a_test.go"), ("crew_test", "*"), *DEVELOPING],
    "writer": [DOC, ("edit", "docs/guide/a.md")],
    "blogger": [DOC, ("edit", "blog/post.md")],
    "reviewer": [VERDICT, *DEVELOPING],
    "devops": [
        COMMIT,
        CI,
        ("edit", "Dockerfile"),
        ("edit", "CHANGELOG.md"),
        ("bash", "docker build ."),
        *DEVELOPING,
    ],
}
MUST_NOT = {
    "orchestrator": [SOURCE, DOC, SHELL, WEB, COMMIT, VERDICT],
    "frontend": [CI, WEB, COMMIT, VERDICT, DELEGATE],
    "backend": [CI, WEB, COMMIT, VERDICT, DELEGATE],
    "research": [SOURCE, DOC, SHELL, COMMIT, VERDICT, DELEGATE],
    "qa": [SOURCE, DOC, CI, ("edit", "src/latest_news.py"), WEB, COMMIT, VERDICT, DELEGATE],
    "writer": [SOURCE, TEST, SHELL, WEB, COMMIT, VERDICT, DELEGATE],
    "blogger": [SOURCE, TEST, SHELL, WEB, COMMIT, VERDICT, DELEGATE],
    "reviewer": [SOURCE, TEST, DOC, WEB, COMMIT, DELEGATE],
    "devops": [SOURCE, TEST, WEB, VERDICT, DELEGATE],
}


def decider(project):
    sources = read_sources(project)
    setups = [load(sources, major) for major in (1, 2)]
    return lambda agent, *call: {judge(setup, setup.agents[agent], *call).action for setup in setups}


@pytest.fixture(scope="module")
def actions(tmp_path_factory):
    return decider(make_project(tmp_path_factory.mktemp("all") / "p", stack=list(EVERYDAY)))


@pytest.mark.parametrize("role", ROLES)
def test_a_role_may_do_its_work_and_no_more(actions, role):
    reading = [("read", "src/a.py"), ("read", ".env.example"), ("read", "src/vite.env.d.ts"), ("grep", "x")]
    assert [call for call in MUST[role] + reading if actions(role, *call) != {"allow"}] == []
    assert [call for call in MUST_NOT[role] + NEVER if actions(role, *call) != {"deny"}] == []


def test_build_and_plan_stay_usable_under_the_protections(actions):
    assert actions("build", *SOURCE) == actions("build", "bash", "anything") == {"allow"}
    assert actions("plan", "read", "a") == {"allow"}
    for call in [("edit", "opencode.json"), ("read", ".env"), ("bash", "git commit"), COMMIT, DELEGATE]:
        assert actions("build", *call) == actions("plan", *call) == {"deny"}


def test_the_shell_is_open_whatever_the_stack(tmp_path):
    actions = decider(make_project(tmp_path / "p", stack="go", test_command="(cd a && ./check.sh) | tee log"))
    assert actions("qa", "bash", "go test") == actions("qa", "bash", "./check.sh -v") == {"allow"}
    assert actions("qa", "bash", "npm test") == actions("qa", "bash", "pytest") == {"allow"}
    assert actions("qa", "bash", "npm publish") == {"deny"}


def test_no_house_rule_lifts_a_protection(tmp_path):
    opened = [rule("*", "allow", tool) for tool in ("read", "edit", "bash")]
    actions = decider(make_project(tmp_path / "p", house_rules=[*opened, rule("vault/*", tool="read")]))
    assert actions("writer", *SOURCE) == actions("writer", *SHELL) == {"allow"}
    for call in [
        ("edit", "AGENTS.md"),
        ("read", ".env"),
        ("bash", "git push"),
        ("read", "vault/.env.example"),
    ]:
        assert actions("writer", *call) == {"deny"}
