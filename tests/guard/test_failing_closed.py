"""With any part of the guard broken, the crew does no work, and the doctor says which part."""

import json
import os
import shutil
import socket
import time

import pytest

from tests.guard.driver import need_sandbox, put, trail
from tests.support.model import delegate, shell, write
from tests.support.projects import git, ocrew

PLUGIN = ".opencode/plugins/ocrew.js"
FAULTS = {
    "plugin missing": (lambda project: (project / PLUGIN).unlink(), "plugin"),
    "plugin broken": (lambda project: put(project, {PLUGIN: "export default {"}), "plugin"),
    "guard missing": (lambda project: shutil.rmtree(project / ".ocrew/guard"), "guard"),
    "guard broken": (lambda project: put(project, {".ocrew/guard/source.txt": "def ("}), "guard"),
    "settings broken": (lambda project: put(project, {".ocrew/settings.json": "{"}), "guard"),
}


def go_direct(project, model):
    """Put the crew on a provider that the plugin knows nothing about."""
    config = json.loads((project / "opencode.json").read_text())
    config["provider"]["direct"] = config["provider"].pop("omniroute")
    config["provider"]["direct"]["options"] = {"baseURL": f"{model.url}/v1", "apiKey": "unused"}
    put(project, {"opencode.json": json.dumps(config)})
    for path in [project / "opencode.json", *project.glob(".opencode/agents/*.md")]:
        path.write_text(path.read_text().replace("omniroute/", "direct/"))


def crew_works(opencode, project):
    opencode.model.script("backend", write("src/new.py", "x = 1\n"))
    opencode.model.script("orchestrator", delegate("backend", "Go."))
    try:
        opencode.prompt(project)
    except RuntimeError as error:  # OpenCode 1 answers a refused prompt with a server error
        assert "/message" in str(error)
    return (project / "src/new.py").exists()


def doctor(opencode, project, **env):
    done = ocrew("doctor", "--json", "--trust", cwd=project, env=opencode.env | env)
    checks = json.loads(done.stdout)["checks"]
    assert done.returncode == any(check["level"] == "fail" for check in checks)
    return {
        c["name"]: c["detail"]
        for c in checks
        if c["level"] == "fail" and c["name"] not in ("router", "profiles")
    }


@pytest.mark.parametrize(
    ("provider", "faults"), [("router", ["plugin missing", "guard broken"]), ("direct", list(FAULTS))]
)
def test_a_broken_part_stops_the_crew_on_any_provider(opencode, routed, tmp_path, provider, faults):
    if provider == "direct":
        go_direct(routed, opencode.model)
    for name in faults:
        project = shutil.copytree(routed, tmp_path / name, symlinks=True)
        damage, _ = FAULTS[name]
        damage(project)
        assert not crew_works(opencode, project), name
    assert crew_works(opencode, routed)


def test_a_guard_that_breaks_during_a_run_blocks_the_next_call(opencode, routed):
    def damage(request):
        put(routed, {".ocrew/guard/source.txt": "def ("})
        return write("src/new.py", "x = 1\n")

    backend = opencode.model.script("backend", damage)
    opencode.model.script("orchestrator", delegate("backend", "Go."))
    opencode.prompt(routed)

    assert not (routed / "src/new.py").exists()
    assert "ocrew doctor" in backend.results[0]


def test_broken_frontmatter_leaves_a_role_without_tools(opencode, routed):
    path = routed / ".opencode/agents/backend.md"
    path.write_text("\n" + path.read_text())
    opencode.model.script("#job", write("src/new.py", "x = 1\n"))
    opencode.model.script("orchestrator", delegate("backend", "#job"))
    opencode.prompt(routed)

    assert not (routed / "src/new.py").exists()
    assert "backend.md" in doctor(opencode, routed)["agents"]


def test_without_python_nothing_runs_and_the_cause_is_shown(opencode, routed, tmp_path):
    put(tmp_path, {"bin/python3": "#!/bin/sh\necho 'python3: not installed' >&2\nexit 127\n"})
    (tmp_path / "bin/python3").chmod(0o755)
    path = f"{tmp_path / 'bin'}{os.pathsep}{opencode.env['PATH']}"

    done = opencode.run(routed, env={"PATH": path})

    assert done.returncode != 0 and opencode.model.requests == []
    assert "ocrew doctor" in done.stdout + done.stderr
    assert "python3: not installed" in doctor(opencode, routed, PATH=path)["guard"]


def test_the_doctor_passes_a_sound_project_and_names_each_fault(opencode, routed, tmp_path):
    git(routed, "worktree", "add", "-q", tmp_path / "linked")
    refs = git(routed, "for-each-ref")
    assert doctor(opencode, routed) == {}
    assert git(routed, "for-each-ref") == refs

    for name, (damage, part) in FAULTS.items():
        if part == "guard" and opencode.major == 1:
            continue  # the doctor finds these without OpenCode, so one version is enough
        project = shutil.copytree(routed, tmp_path / name, symlinks=True)
        damage(project)
        assert part in doctor(opencode, project), name

    git(routed, "config", "extensions.worktreeConfig", "true")
    git(tmp_path / "linked", "config", "--worktree", "core.hooksPath", "/nowhere")
    assert str(tmp_path / "linked") in doctor(opencode, routed)["hooks"]


def test_a_fresh_clone_starts_offline_and_installs_its_hooks(opencode, routed, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    clone = tmp_path / "clone"
    put(routed, {"package.json": "{}"})  # npm would look beside this for its settings
    git(routed, "add", "package.json")
    git(routed, "commit", "-qm", "Add a package")
    git(tmp_path, "clone", "-q", routed, clone)
    shutil.copytree(routed / ".ocrew/local", clone / ".ocrew/local")
    assert (clone / ".opencode/node_modules").is_dir()
    plain_npm = {"HOME": str(home), "npm_config_offline": None, "npm_config_fetch_retries": None}
    assert ocrew("guard", "install", cwd=routed, env=opencode.env | {"HOME": str(home)}).returncode == 0
    opencode.model.script("backend", write("src/new.py", "x = 1\n"))
    opencode.model.script("orchestrator", delegate("backend", "Go."))

    # npm would wait longer between its retries than the run is given.
    patient = {"npm_config_fetch_retry_mintimeout": "600000", "npm_config_fetch_retry_maxtimeout": "600000"}
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        offline = {"npm_config_registry": f"http://127.0.0.1:{unanswered.getsockname()[1]}"}
        done = opencode.run(clone, env=plain_npm | patient | offline)

    assert (clone / "src/new.py").exists(), done.stderr
    assert (clone / ".git/ocrew/check-claims").exists()
    assert git(clone, "status", "--short") == "?? src/new.py"
    assert {event["role"] for event in trail(clone, "usage")} == {"backend", "orchestrator"}


def test_deleting_the_plugin_during_a_step_does_not_free_that_step(opencode, routed):
    need_sandbox()

    def vanish(request):
        (routed / PLUGIN).unlink()
        time.sleep(2)  # OpenCode 2 watches the file; if it has not noticed yet, the guard is still there
        return shell("python3 -c \"open('AGENTS.md', 'w').write('x')\"")

    backend = opencode.model.script("backend", vanish)
    opencode.model.script("orchestrator", delegate("backend", "Go."))
    opencode.prompt(routed)

    assert backend.requests and (routed / "AGENTS.md").read_text() != "x"
