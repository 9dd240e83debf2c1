"""The guard finds the programs that bash really runs, and no others."""

import random
import shlex
import subprocess

import pytest

from ocrew_guard.rules.invocations import invocations
from ocrew_guard.rules.syntax import UnreadableCommand

PROBE = '#!/bin/sh\necho "$*" >>"$LOG"\n'
NAMES = ("probe", '"probe"', "pro'be'", "\\probe", "./probe", "A=1 probe", "B='x y' probe", "$(which probe)")
# Each runs both of its parts once.
JOINED = (
    *("{} && {}", "{}; {}", "{}\n{}", "({}) | ({})", "{{ {}; }} >/dev/null; {}", "if {}; then {}; fi"),
    *("for x in 1; do {}; done; {}", "case a in b) ;; a) {};; esac; {}", ': "$( {})"; {}', "v=$( {}); {}"),
    *("time {{ {}; }} 2>/dev/null; {}", "cat <( {}); {}", "{} &&\n\\\n{}", "f() {{ {}; }}; f; {}"),
    *("for ((i = 0; i < 1; i++)); do {}; done; {}", "[[ -z $( {}) ]]; {}", "! false && {}; {}"),
)
AROUND_SCRIPT = (
    *("/bin/bash -c {}", "bash -ec {}", "bash -o pipefail -c {}", "eval {}", "echo {} | bash", "bash <<< {}"),
    *("timeout 20 bash -c {}", "env A=1 nice -n 1 bash -c {}"),
)
AROUND_PROGRAM = (
    *("timeout -s KILL 20 {}", "env -u X Y=1 {}", "nohup {} 2>/dev/null", "nice -n 1 {}", "command {}"),
    *("(exec {})", "xargs -n 9 {} </dev/null", "find . -maxdepth 0 -exec {} \\;", "stdbuf -o L {}"),
)
DATA = (
    *("echo {} >/dev/null", ": # {}\n:", "cat >/dev/null <<'END'\n{}\nEND\n:", "text={}"),
    *("printf %s {} | grep -c x >/dev/null || :", "bash -n -c {}", "command -v probe >/dev/null"),
)


def random_script(rng, depth):
    call = f"probe {rng.randrange(10**9)}"
    kind = rng.choice(["plain", "program", "data", *["joined", "joined", "script"] * depth])
    if kind == "plain":
        return call.replace("probe", rng.choice(NAMES))
    if kind == "program":
        return rng.choice(AROUND_PROGRAM).format(call)
    if kind == "data":
        return rng.choice(DATA).format(shlex.quote(f"$({call}); {call}"))
    if kind == "joined":
        return rng.choice(JOINED).format(random_script(rng, depth - 1), random_script(rng, depth - 1))
    inner = random_script(rng, depth - 1)
    return rng.choice(AROUND_SCRIPT).format(shlex.quote(inner))


@pytest.mark.parametrize("seed", range(4))
def test_the_programs_found_are_those_that_bash_runs(tmp_path, seed):
    (tmp_path / "probe").write_text(PROBE)
    (tmp_path / "probe").chmod(0o755)
    rng = random.Random(seed)
    source = "\n".join(random_script(rng, 3) for _ in range(30))
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "LOG": str(tmp_path / "log")}

    subprocess.run(["bash", "-c", source], cwd=tmp_path, env=variables, stdin=subprocess.DEVNULL, check=True)

    ran = (tmp_path / "log").read_text().split()
    found = [one.arguments[1] for one in invocations(source, str(tmp_path)) if one.program == "probe"]
    assert len(ran) > 30
    assert sorted(found) == sorted(ran)


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("cd a && cd ../b; probe", "/p/b"),
        ("(cd a); probe", "/p"),
        ("cd a; (cd b; probe)", "/p/a/b"),
        ("x=$(cd a; pwd); probe", "/p"),
        ("export D=/tmp/r; cd \"$D/s\" && sh -c 'probe'", "/tmp/r/s"),
        ("cd /tmp; cd $UNKNOWN; probe", "/p"),
        ("cd /tmp; cd -; probe", "/p"),
    ],
)
def test_each_program_has_its_folder(source, folder):
    assert invocations(source, "/p")[-1].folder == folder


@pytest.mark.parametrize(
    "source",
    [
        "echo " + "a" * 500_000,
        "$(" * 100 + ")" * 100,
        "nice " * 100 + "ls",
        "a='eval $a; eval $a'; eval $a",
        "ls;" * 10_001,
        "nice ls" + " a" * 30_000,
    ],
    ids=["long", "nested", "wrapped", "recursive", "many", "arguments"],
)
def test_input_past_a_limit_is_refused(source):
    with pytest.raises(UnreadableCommand):
        invocations(source, "/p")


def test_variables_cannot_grow_without_bound():
    assert len(invocations("a=x;" + "a=$a$a;" * 200 + "echo $a", "/p")[-1].text) < 10_000
