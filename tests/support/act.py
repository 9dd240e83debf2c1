"""Linting a project's workflows with actionlint, and running them on the host with act."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import tools


def program(name):
    return tools.conda("act", "act=0.2.87", "actionlint=1.7.12") / name


def actionlint(project, label="docker"):
    """Everything that it objects to; empty when all is well."""
    workflows = sorted(Path(project).glob(".*/workflows/*.yml"))
    assert workflows
    with tempfile.NamedTemporaryFile("w") as config:
        json.dump({"self-hosted-runner": {"labels": [label]}}, config)
        config.flush()
        command = [program("actionlint"), "-config-file", config.name, *workflows]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    return done.stdout + done.stderr


def act(project, workflow, event="push", payload=None, secrets=None, env=None, path=(), label="docker"):
    """The finished process, with the whole log in `stdout`. `path` goes before the usual PATH."""
    (file,) = Path(project).glob(f".*/workflows/{workflow}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "event.json").write_text(json.dumps(payload or {}))
        # The forge would supply this action; here Go, where a test needs it, is on PATH already.
        (folder / "action.yml").write_text(
            "inputs: {go-version: {}, cache: {}}\nruns: {using: composite, steps: [{run: ':', shell: sh}]}\n"
        )
        command = [
            *(program("act"), event, "-W", file, "-e", folder / "event.json"),
            *("-P", "ubuntu-latest=-self-hosted"),
            *("-P", f"{label}=-self-hosted", "--no-cache-server", "--container-daemon-socket", "-"),
            *("--action-cache-path", folder / "cache", "--local-repository", f"actions/setup-go@v5={folder}"),
            *(
                f"--secret={key}={value}"
                for key, value in ({"GITHUB_TOKEN": "unused"} | (secrets or {})).items()
            ),
            *(f"--env={key}={value}" for key, value in (env or {}).items()),
        ]
        # The person's own environment, because the jobs install packages from their registries.
        variables = tools.ENVIRONMENT | {
            "PATH": os.pathsep.join(
                map(str, [*path, Path(sys.executable).parent, tools.ENVIRONMENT["PATH"]])
            ),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
            "TMPDIR": name,
        }
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=project, env=variables, text=True, timeout=900, **streams)
