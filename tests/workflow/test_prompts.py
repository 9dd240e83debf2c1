"""The prompts and commands name only what exists, and stay short."""

import asyncio
import re

import pytest
import yaml

from ocrew.forge.server import build_server
from ocrew_guard.opencode.runs import RESULT_TOOL
from ocrew_guard.opencode.tools import TOOLS
from ocrew_guard.workflow.tools import TOOLS as WORKFLOW_TOOLS
from tests.support.projects import CHECKOUT, make_project, ocrew

LONGEST = {"orchestrator": 7000}
TOOL = r"\b(?:crew|forge)_[a-z_]+"


def documents(project, folder):
    parts = {
        file.stem: file.read_text().split("---\n", 2) for file in (project / ".opencode" / folder).iterdir()
    }
    return {name: (yaml.safe_load(header), body) for name, (_, header, body) in parts.items()}


@pytest.fixture(scope="module", params=["", "http://127.0.0.1:1"], ids=["alone", "forge"])
def project(request, tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("prompts") / "p", forge_url=request.param)


def test_every_tool_and_command_in_a_prompt_exists_and_is_offered(project):
    served = asyncio.run(build_server(courier=None).list_tools())
    existing = {tool.name for tool in TOOLS} | {f"forge_{tool.name}" for tool in served}
    existing |= {"crew_run", RESULT_TOOL}  # the tools of scripts are declared apart
    agents, commands = documents(project, "agents"), documents(project, "commands")
    assert set(commands) == {"plan-epic", "implement-plan", "resolve-escalation"}
    texts = [*agents.values(), *((agents[header["agent"]][0], body) for header, body in commands.values())]
    for header, body in texts:
        offered = {name for name in header["permission"] if re.fullmatch(TOOL, name)}
        assert {"crew_escalate"} <= offered <= existing
        assert set(re.findall(TOOL, body)) <= offered
        assert set(re.findall(r"(?:^|[\s`])/([a-z-]+)", body)) <= set(commands)


@pytest.mark.slow
def test_every_ocrew_command_that_the_workflow_recommends_exists(project):
    files = [*(CHECKOUT / "guard/ocrew_guard").glob("workflow/*.py"), *(project / ".opencode").glob("*/*.md")]
    mentioned = {words for file in files for words in re.findall(r"`ocrew((?: [a-z]+)+)", file.read_text())}
    assert " guard raise" in mentioned
    for words in mentioned:
        assert ocrew(*words.split(), "--help", cwd=project).returncode == 0, words


def test_prompts_and_tool_descriptions_are_short(project):
    for name, (_, body) in documents(project, "agents").items():
        assert len(body) <= LONGEST.get(name, 3500), name
    assert max(len(tool.description) for tool in WORKFLOW_TOOLS) <= 200


def test_direct_models_give_the_architect_the_reasoning_tier(tmp_path):
    project = make_project(tmp_path / "p", direct_models={"reasoning": "a/deep", "standard": "a/usual"})
    models = {name: header["model"] for name, (header, _) in documents(project, "commands").items()}
    assert models["plan-epic"] == models["resolve-escalation"] == "a/deep"
    assert models["implement-plan"] == documents(project, "agents")["orchestrator"][0]["model"]
