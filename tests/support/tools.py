"""Real programs for the tests, pinned and installed once into a cache outside the checkout."""

import fcntl
import hashlib
import os
import platform
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

# Both are fixed at import, because each test gets its own HOME and the installers need the person's.
ENVIRONMENT = dict(os.environ)
CACHE = Path(os.environ.get("OCREW_TEST_CACHE") or Path.home() / ".cache" / "ocrew-tests")

PLATFORM = f"{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
OPENCODE_VERSIONS = {1: "1.19.5", 2: "2.2.5"}
OPENCODE_PACKAGES = {1: f"opencode-{PLATFORM}", 2: f"@opencode/cli-{PLATFORM}"}
RIPGREP = f"@vscode/ripgrep-{PLATFORM}@1.18.0"


def installed(name, pins, install):
    """The cache folder for these pins. `install(folder)` fills it the first time, under a lock."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr((PLATFORM, pins)).encode()).hexdigest()[:8]}"
    done = folder / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            done.touch()
    return folder


def run_installer(*command, cwd=None, env=None):
    result = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | (env or {}), capture_output=True, text=True, timeout=1200
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def npm_package(name, spec):
    """The files of one npm package, without its dependencies or install scripts."""

    def install(folder):
        folder.mkdir()
        run_installer("npm", "pack", "--silent", spec, cwd=folder)
        (archive,) = folder.glob("*.tgz")
        run_installer("tar", "-xzf", archive, cwd=folder)
        archive.unlink()
        for program in folder.glob("package/bin/*"):
            program.chmod(0o755)

    return installed(name, spec, install) / "package"


def conda(name, *specs):
    """The `bin` folder of an environment that holds these conda-forge packages."""

    def install(folder):
        micromamba = shutil.which("micromamba", path=ENVIRONMENT["PATH"])
        if micromamba is None:
            pytest.skip(f"needs micromamba on PATH, to install {', '.join(specs)}")
        run_installer(micromamba, "create", "-y", "-q", "-p", folder, "-c", "conda-forge", *specs)

    return installed(name, specs, install) / "bin"


def opencode(major):
    spec = f"{OPENCODE_PACKAGES[major]}@{OPENCODE_VERSIONS[major]}"
    return npm_package(f"opencode{major}", spec) / "bin" / "opencode"


def ripgrep():
    """OpenCode downloads `rg` when it finds none."""
    return Path(
        shutil.which("rg", path=ENVIRONMENT["PATH"]) or npm_package("ripgrep", RIPGREP) / "bin" / "rg"
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
