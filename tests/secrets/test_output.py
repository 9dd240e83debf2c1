"""What commands and diffs would show of files that no scan reached, or that a rule closes."""

import subprocess

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy.reading import WITHHELD
from ocrew_guard.policy.secrets import MASK, strays
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import Rulebook
from tests.gates.steps import gate, ignore, start_with
from tests.guard.driver import Agent, Refused, configure, put, work
from tests.support.projects import git

STRAY, TRACKED, NEW = (f"AKIA{letter}7ZP2LW6XC4VB5NM" for letter in "QRS")
PRIVATE = "-----BEGIN " + "PRIVATE KEY-----\n" + "q7Zp2Lw9" * 8 + "\n" + "Xc4Vb8Nm" * 8 + "\nKd6R=\n"
RULES = [Rule("*", "*", "allow"), Rule("read", "private/*", "deny")]
RULEBOOK = Rulebook(1, {"backend": RULES, "reviewer": RULES})


def test_keys_are_masked_by_their_shape_unless_the_source_holds_them(project):
    ignore(project, "*.log")
    start_with(project, {"tests/sample.log": TRACKED})
    put(project, {"node_modules/app.log": f"é {STRAY}\n{PRIVATE}-----END PRIVATE KEY-----\n"})
    work(project, {"tests/test_keys.py": NEW})
    command = "cat node_modules/app.log tests/sample.log tests/test_keys.py"
    configure(project, test_command=command)
    for said in (Agent(project, "backend").shell(command), gate(project)):
        assert f"é {MASK}" in said and f"KEY-----\n{MASK}\n-----END" in said and TRACKED + NEW in said


def test_git_shows_no_hunk_of_a_file_under_a_read_deny(project):
    start_with(
        project, {"private/é b.txt": "CLOSED\n" * 9, "private/gone": "CLOSED", "src/z.py": "open = 1\n"}
    )
    git(project, "mv", "private/é b.txt", "moved.txt")
    git(project, "rm", "-q", "private/gone")
    start_with(project, {"moved.txt": "CLOSED\n" * 9 + "more\n", "src/z.py": "open = 2\n"})
    backend = Agent(project, "backend")
    for options in ("", "--graph", "--color", "--oneline", "--no-prefix", "--word-diff"):
        command = f"git log -p -2 {options}"
        printed = git(project, *command.split()[1:])
        answer = backend.ask(
            "after", tool="shell", args={"command": command}, texts=[printed], rulebook=RULEBOOK
        )
        (said,) = answer["texts"]
        assert "CLOSED" not in said and said.count(WITHHELD) == 4, options
        assert said.count("open = ") == printed.count("open = ") and said.count("By a person") == 2


def test_the_reviewer_is_shown_none_either(project):
    start_with(project, {"private/a.txt": "CLOSED\n"})
    work(project, {"private/a.txt": "CLOSED\nmore\n", "src/z.py": "open = 1\n"})
    reviewer = Agent(project, "reviewer")
    reviewer.actor["rulebook"] = RULEBOOK
    shown = [reviewer.ask("prompt", text="Again.")["add"], reviewer.tool("crew_review")]
    work(project, {"src/y.py": ""})
    with pytest.raises(Refused) as refusal:
        reviewer.tool("crew_review", verdict="approve")
    for said in (*shown, str(refusal.value)):
        assert "CLOSED" not in said and WITHHELD in said and "+open = 1" in said


def said_of(agent, command, tool="shell", **args):
    """What the model gets of a command's output."""
    printed = subprocess.run(command, shell=True, cwd=agent.project, capture_output=True, text=True).stdout
    args = args or {"command": command}
    return agent.ask("after", tool=tool, args=args, texts=[printed], rulebook=RULEBOOK)["texts"][0]


def test_no_line_of_a_closed_file_shows_however_it_is_printed(project):
    closed = "CLOSED now, in a line that is rather long\nshared = 'both have it'\n"
    start_with(project, {"private/a": "CLOSED once\n", "private/gone": "CLOSED é\r\n", ".env": "A=CLOSED\n"})
    git(project, "rm", "-q", "private/gone", ".env")
    start_with(project, {"private/a": closed, "src/z.py": "shared = 'both have it'\nopen = 1\n"})
    put(project, {"private/a": f"{closed}  CLOSED, not committed\n"})
    backend = Agent(project, "backend")
    commands = (
        *(
            "git log -p -2 | grep '^[+-]' | cut -c1-30",
            "git diff --color | tail -n4",
            "git grep -h ^CLOSED HEAD~",
        ),
        *("git cat-file -p $(git rev-parse HEAD~:private/gone)", "git blame private/a", "cat -n private/a"),
        *(
            "git archive HEAD~ private | tar xO",
            "cat private/a | base64",
            "od -c private/a",
            "tail private/*",
        ),
    )
    for command in commands:
        said = said_of(backend, command)
        assert "CLOSED" not in said and WITHHELD in said, command
    assert "+shared = 'both have it'\n+open = 1" in said_of(backend, commands[0])
    overflow = said_of(backend, "git log -p -2 | grep -n '' | sed 's/:/: /'", "read", path="/tmp/output")
    assert "CLOSED" not in overflow and "+open = 1" in overflow


@pytest.mark.parametrize(
    "line",
    [
        *("login user=ann password=LEAK ok", "GET /a?access_token=LEAK7x91kq&b=1", "DB_PASSWORD: LEAK-42"),
        *(
            '{"password": "LEAK me"}',
            '{"msg": "{\\"apiKey\\":\\"LEAK7x91kq\\"}"}',
            "mysql --password LEAK-42",
        ),
        *("postgres://app:LEAK@db/app", "Authorization: Bearer LEAK.7x91.kq", "Server=a;Pwd=LEAK;Db=b"),
        *(
            "+ curl -s -u me:LEAK localhost",
            "password: pLEAK5word",
            "/a?key=LEAK7x91kq2b8",
            "Authorization: Bearer LEAK_token123",
        ),
        "headers={'authorization': 'Basic LEAKYW5uOnRpZ2Vy'}",
    ],
)
def test_a_password_in_a_log_is_masked(pristine, line):
    masked = strays.mask(Project(str(pristine)), f"12:00 INFO {line}\n")
    assert "LEAK" not in masked and masked.startswith(f"12:00 INFO {line[:5]}")


def test_code_and_messages_about_passwords_stay(pristine):
    ordinary = """
        connect(user=user, password=password, token=self.token)
        password = read(path)
        def f(password: str):
        if password == other:
        Token(token="while")
        tests/token.py:12:    x
        Invalid password: too short
        Unexpected token: identifier
        PASS: TestLogin2 (0.01s)
        pass=12 fail=0 key=customer_id PWD=/srv/app
        password=${DB_PASSWORD} postgres://app:xxxxx@db
        Authorization: Bearer $TOKEN
        authorization: required
        def sign(key: Ed25519PrivateKey, passwd: HTTPPasswordMgr, private_key: mldsa.MLDSA44PrivateKey):
        def finish(pending: PendingAuthorization, callback_url: str):
        password: URLPatternComponentResult;
        user.password=await hash(d),{password:e.password||void 0,labelKey:"range30d"}
        Printf("user=%#v, pass=%#v") scheme://[user:passwd@]host <protocol>://[<user>[:<password>]@]<host>
    """
    assert strays.mask(Project(str(pristine)), ordinary) == ordinary


def test_a_password_in_the_projects_own_test_data_stays(project):
    start_with(project, {"tests/test_login.py": 'login(password="made-up-77")\n'})
    assert said_of(Agent(project, "backend"), "echo password=made-up-77 pwd=LEAK") == (
        f"password=made-up-77 pwd={MASK}\n"
    )


def test_colour_in_the_middle_of_a_secret_does_not_hide_it_from_the_mask(project):
    ignore(project, "*.log")
    put(project, {".env": "API_TOKEN=zq81Lk2mXv93PwRt77aB\n", "app.log": f"zq81Lk2mXv93PwRt77aB {STRAY}\n"})
    backend, coloured = Agent(project, "backend"), "grep --color=always 2 app.log"
    assert said_of(backend, coloured) == f"{MASK} {MASK}\n"
    assert said_of(backend, coloured, "read", path="saved.txt") == f"{MASK} {MASK}\n"
    assert said_of(backend, r"printf '\033[1mok'") == "ok"
    assert said_of(backend, r"printf '\033[1mok'", "read", path="golden.txt") == "\x1b[1mok"
