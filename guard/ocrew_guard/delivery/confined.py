"""Running a command in the private copy of a tree, confined as the tester's commands are."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import without_colour
from ocrew_guard.delivery.checkout import Checkout
from ocrew_guard.policy import scan, secrets, watch
from ocrew_guard.policy.secrets import strays
from ocrew_guard.sandbox import hints, launch, reach
from ocrew_guard.sandbox.confinement import Confinement

TIMED_OUT = 124
OUTPUT_BYTES_READ = 2_000_000
VIRTUAL_ENVIRONMENTS = (".venv", "venv")
# Python runs this at its start. An editable install names the worktree, and must lead to the copy instead.
INTO_THE_COPY = """import os, sys
worktree, copy = os.environ["OCREW_WORKTREE"], os.environ["OCREW_COPY"]
def moved(path):
    inside = (path + "/").startswith(worktree + "/") and "site-packages" not in path
    return copy + path[len(worktree):] if inside else path
sys.path[:] = [moved(path) for path in sys.path if path != os.path.dirname(__file__)]
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__") and hasattr(module, "MAPPING"):
        module.MAPPING.update([(package, moved(path)) for package, path in module.MAPPING.items()])
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
"""


class Job(NamedTuple):
    command: str
    variables: dict[str, str]
    folder: str = ""  # from the top of the worktree
    stdin: str = ""
    widen: Callable[[Confinement], Confinement] | None = None


class Ended(NamedTuple):
    exit: int
    output: str  # without colours or secrets


def run(project: Project, checkout: Checkout, job: Job) -> Ended:
    tester = project.settings.tester
    found = scan.scan(project)
    confinement = reach.confinement(project, tester, found)
    if checkout.in_place:
        confinement = _in_place(project, checkout, confinement)
        folder = os.path.join(project.top, job.folder)
    else:
        confinement = _at_its_own_path(project, checkout, confinement)
        folder = os.path.join(checkout.top, job.folder)
    if job.widen:
        confinement = job.widen(confinement)
    start = launch.prepare(project, confinement, os.getpid())
    before = watch.snapshot(project, found, start.sandboxed)
    arguments = start.command("-c", _activation(project) + job.command)
    exit_code, output = _wait_for(arguments, folder, job, project.settings.test_timeout)
    hint = hints.after_command(project, Actor(tester, "", "", os.getpid()), job.command, output)
    if exit_code and hint:
        output += f"\n[ocrew] {hint}"
    paused = watch.inspect(project, tester, before, [])
    if paused:
        raise Refusal(paused)
    output = output.replace(checkout.top, project.top)
    output = secrets.mask(output, secrets.known(project), assignments=True)
    return Ended(exit_code, strays.mask(project, output))


def _in_place(project: Project, checkout: Checkout, confinement: Confinement) -> Confinement:
    """Show the copy at the worktree's path, with the shared folders mounted inside it."""
    writable = [*confinement.writable, project.top]
    readable = [path for path in confinement.readable if path != os.path.join(project.top, ".git")]
    sources = {project.top: checkout.top}
    for name, share in checkout.shared.items():
        path = os.path.join(project.top, name)
        sources[path] = share.source
        writable.append(path)
        if not share.writable:
            readable.append(path)  # which takes precedence
    return confinement._replace(
        writable=tuple(writable), disposable=(), readable=tuple(readable), sources=sources
    )


def _at_its_own_path(project: Project, checkout: Checkout, confinement: Confinement) -> Confinement:
    startup = os.path.join(checkout.git_dir, "python")
    write_atomically(os.path.join(startup, "sitecustomize.py"), INTO_THE_COPY)
    variables = {
        "OCREW_WORKTREE": project.top,
        "OCREW_COPY": checkout.top,
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        "UV_NO_SYNC": "1",  # uv would point the person's environment at the copy
    }
    writable = [share.source for share in checkout.shared.values() if share.writable]
    return confinement._replace(
        writable=(*confinement.writable, checkout.top, *writable),
        readable=(*confinement.readable, project.top),
        variables={**confinement.variables, **variables},
    )


def _activation(project: Project) -> str:
    """Agents install into the project's own environment, whether or not the person has activated it."""
    for folder in map(project.absolute, VIRTUAL_ENVIRONMENTS):
        if os.path.isfile(os.path.join(folder, "pyvenv.cfg")):
            return f'export VIRTUAL_ENV={shlex.quote(folder)}; export PATH="$VIRTUAL_ENV/bin:$PATH"; '
    return ""


def _wait_for(arguments: list[str], folder: str, job: Job, seconds: int) -> tuple[int, str]:
    # A file, not a pipe: a server that the tests leave running would keep a pipe open.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            env={**os.environ, "NO_COLOR": "1", **job.variables},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            with processes.group_ended_afterwards(process.pid):
                process.communicate(job.stdin.encode(), seconds)
            exit_code, ending = process.returncode, ""
        except subprocess.TimeoutExpired:
            exit_code, ending = TIMED_OUT, f"\nStopped after {seconds} s. {setting('test_timeout')}"
        finally:
            process.kill()  # in case the block above was never entered
            process.wait()
        log.seek(max(0, os.fstat(log.fileno()).st_size - OUTPUT_BYTES_READ))
        output = without_colour(log.read().decode(errors="replace"))
    # Only the end of the output is shown, and some runners pad each line with hundreds of spaces.
    return exit_code, "\n".join(line.rstrip(" ") for line in output.split("\n")) + ending
