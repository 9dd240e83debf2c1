"""Running the project's test command in CI."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import sys
import tempfile

from ocrew_guard.ci.runner import Failed, Finding, annotate
from ocrew_guard.core.errors import setting
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import outcomes

JUDGED_BYTES = 60_000


def run(project: Project) -> None:
    """Judged as the test gate judges it."""
    command = project.settings.test_command
    if not command.strip():
        annotate(
            Finding("notice", f"No tests ran, because there is no test command. {setting('test_command')}")
        )
        return
    print(f"$ {command}", flush=True)
    # A file, not a pipe: a server that the tests leave running would keep a pipe open.
    with tempfile.NamedTemporaryFile() as log, open(log.name, "rb") as reader:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            shutil.copyfileobj(reader, sys.stdout.buffer)
            sys.stdout.flush()
        reader.seek(max(0, reader.tell() - JUDGED_BYTES))
        result = outcomes.of(project, process.returncode, reader.read().decode(errors="replace"))
    if result == "failed":
        raise Failed(f"the tests failed, with exit status {process.returncode}")
    if result == "none":
        annotate(Finding("notice", "This project has no tests yet."))
