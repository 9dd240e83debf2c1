"""Programs that run another command, and how to find that command among their arguments."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ocrew_guard.rules.syntax import ASSIGNMENT


class Wrapper(NamedTuple):
    valued: str = ""  # the options that take the next argument as their value
    operands: int = 0  # the arguments between the options and the command
    script: str = ""  # the options whose value is shell source
    inert: str = ""  # the options with which nothing is run
    joins: bool = False  # whether the arguments are joined, and given to a shell


class Wrapped(NamedTuple):
    """What a wrapper runs: commands that are already split into arguments, or shell source."""

    commands: tuple[list[str], ...] = ()
    script: str = ""


UV = Wrapper(
    "--with --with-editable --with-requirements --from -p --python --project --directory --package --extra "
    "--group --only-group --no-group --env-file --index --index-url --default-index --cache-dir -w"
)
NPX = Wrapper("-p --package -w --workspace --prefix --registry --filter -F -C --dir", script="-c --call")
PLAIN_WRAPPERS = (
    *("nohup", "builtin", "setsid", "chronic", "unbuffer", "caffeinate", "busybox", "valgrind", "corepack"),
    *("cross-env", "poetry run", "pdm run", "pipenv run", "hatch run", "rye run", "pixi run", "bundle exec"),
    *("composer exec", "asdf exec", "pyenv exec", "rbenv exec", "dotenv run", "coproc"),
)
WRAPPERS = {
    **dict.fromkeys(PLAIN_WRAPPERS, Wrapper()),
    **dict.fromkeys(("uv run", "uvx", "uv tool run"), UV),
    **dict.fromkeys(("npx", "pnpx", "bunx", "bun x", "npm exec", "npm x"), NPX),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"), NPX),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), Wrapper("-n --name -p --prefix --cwd")),
    **dict.fromkeys(("taskset", "chrt", "direnv exec", "rustup run"), Wrapper(operands=1)),
    **dict.fromkeys(("sudo", "doas"), Wrapper("-u -g -C -D -p --user --group")),
    **dict.fromkeys(("strace", "ltrace"), Wrapper("-o -e -p -s -E")),
    **dict.fromkeys(("mise exec", "mise x"), Wrapper(script="-c --command")),
    "command": Wrapper(inert="-v -V"),
    "dotenv": Wrapper("-e -f -v"),
    "env": Wrapper("-u --unset -C --chdir", script="-S --split-string"),
    "eval": Wrapper(joins=True),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w --timeout -E", operands=1, script="-c --command"),
    "ionice": Wrapper("-c -n"),
    "nice": Wrapper("-n --adjustment"),
    "parallel": Wrapper("-j --jobs -n -I", joins=True),
    "pipx run": Wrapper("--spec --python"),
    "stdbuf": Wrapper("-i -o -e"),
    "time": Wrapper("-f --format -o --output"),
    "timeout": Wrapper("-s --signal -k --kill-after", operands=1),
    "trap": Wrapper(joins=True),
    "watch": Wrapper("-n --interval", joins=True),
    "xargs": Wrapper("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "xvfb-run": Wrapper("-e -f -n -s --server-args --server-num"),
}
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash")
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# The same program under another name: a project's own launcher, or a name with a version.
OTHER_NAMES = {"gradlew": "gradle", "mvnw": "mvn", "flyctl": "fly", "gmake": "make", "gtimeout": "timeout"}
VERSION = re.compile(r"(?<=^python3)\.\d+$|(?<=^pip3)\.\d+$|(?<=.)(?:@|==)[\w.^~-]+$")


def program_name(argument: str) -> str:
    name = VERSION.sub("", os.path.basename(argument))
    return OTHER_NAMES.get(name, name)


def unwrap(arguments: list[str], fed: str) -> Wrapped:
    """What this command runs in its turn. `fed` is its standard input, where the source shows that."""
    program, rest = program_name(arguments[0]), arguments[1:]
    if program in SHELLS:
        return _run_by_shell(rest, fed)
    if program in ("source", "."):
        return Wrapped((rest,))
    if program in ("python", "python3"):
        return _run_by_python(rest)
    if program == "find":
        return _run_by_find(rest)
    if program == "xargs":
        commands = _run_by(WRAPPERS[program], rest).commands
        return Wrapped(tuple([*command, *fed.split()] for command in commands))
    if program in ("uv", "npm", "pnpm"):
        rest = _after_options(UV if program == "uv" else NPX, rest)
    for length in (2, 1, 0):
        wrapper = WRAPPERS.get(" ".join([program, *rest[:length]]))
        if wrapper:
            return _run_by(wrapper, rest[length:])
    return Wrapped()


def _after_options(wrapper: Wrapper, arguments: list[str]) -> list[str]:
    valued, stops = wrapper.valued.split(), wrapper.script.split() + wrapper.inert.split()
    at = 0
    while at < len(arguments) and arguments[at] not in stops:
        sets_variable = not wrapper.joins and ASSIGNMENT.match(arguments[at])
        if not (arguments[at].startswith("-") or sets_variable):
            break
        at += 2 if arguments[at] in valued else 1
    return arguments[at:]


def _run_by(wrapper: Wrapper, arguments: list[str]) -> Wrapped:
    command = _after_options(wrapper, arguments)[wrapper.operands :]
    if command[1:2] == ["--"]:  # as in `npm exec tool -- arguments`
        del command[1]
    if not command or command[0] in wrapper.inert.split():
        return Wrapped()
    if command[0] in wrapper.script.split():
        return Wrapped(script=" ".join(command[1:]))
    if wrapper.joins:
        return Wrapped(script=" ".join(command))
    return Wrapped((command,))


def _run_by_shell(arguments: list[str], fed: str) -> Wrapped:
    letters = ""
    at = 0
    while at < len(arguments) and arguments[at].startswith(("-", "+")):
        option = arguments[at]
        at += 1
        if not option.startswith("--"):
            letters += option[1:]
            if option.endswith(("o", "O")):  # as in `-euo pipefail`
                at += 1
    operands = arguments[at:]
    if "n" in letters:  # only the syntax is checked
        return Wrapped()
    if "c" in letters:
        return Wrapped(script="".join(operands[:1]))
    if operands and "s" not in letters:
        return Wrapped((operands,))
    return Wrapped(script=fed)


def _run_by_python(arguments: list[str]) -> Wrapped:
    rest = _after_options(Wrapper("-W -X", script="-m", inert="-c -"), arguments)
    if rest[:1] == ["-m"]:
        return Wrapped((rest[1:],))
    if rest[:1] in (["-c"], ["-"]):
        return Wrapped()
    return Wrapped((rest,))


def _run_by_find(arguments: list[str]) -> Wrapped:
    commands: list[list[str]] = []
    inside = False
    for argument in arguments:
        if inside and argument in (";", "+"):
            inside = False
        elif inside:
            commands[-1].append(argument)
        elif argument in FIND_ACTIONS:
            commands.append([])
            inside = True
    return Wrapped(tuple(commands))
