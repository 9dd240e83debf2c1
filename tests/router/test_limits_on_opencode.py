"""The limits in opencode.json make real OpenCode send images, and compact before a router would cut."""

import base64
import json
import shutil

import pytest

from ocrew.router.limits import DEFAULT_LIMITS, Limits
from tests.router.editing import edit_json, set_settings
from tests.support.model import Handler, read

pytestmark = pytest.mark.slow
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture
def project(opencode, pristine, tmp_path):
    project = shutil.copytree(pristine, tmp_path / "project")
    set_settings(project, router_url=opencode.model.url)
    (project / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    return project


def profiles_of(config):
    return config["provider"]["omniroute"]["models"]


def look_at_the_image(opencode, project, monkeypatch, tokens_used):
    """Whether the model got the image, and whether OpenCode went on to ask it for a summary."""
    send = Handler.send_chunk

    def with_usage(handler, chunk):
        if "usage" in chunk and len(opencode.model.requests) == 1:
            chunk["usage"] = {
                "prompt_tokens": tokens_used,
                "completion_tokens": 0,
                "total_tokens": tokens_used,
            }
        send(handler, chunk)

    opencode.reset()
    opencode.model.script("orchestrator", read("pixel.png"))
    with monkeypatch.context() as patch:
        patch.setattr(Handler, "send_chunk", with_usage)
        opencode.prompt(project)
    second = opencode.model.requests[1]
    return "data:image/png" in json.dumps(second.body), "<template>" in second.prompt


def test_the_crew_sees_images_and_compacts_as_its_targets_allow(opencode, project, monkeypatch):
    shipped = profiles_of(json.loads((project / "opencode.json").read_text()))
    assert all(entry == DEFAULT_LIMITS.as_config() for entry in shipped.values())
    assert look_at_the_image(opencode, project, monkeypatch, 30_000) == (True, False)
    assert look_at_the_image(opencode, project, monkeypatch, 80_000)[1]

    small = {"agent-orchestrator": Limits(window=48_000, output=8000, images=False).as_config()}
    edit_json(project / "opencode.json", lambda config: profiles_of(config).update(small))
    assert look_at_the_image(opencode, project, monkeypatch, 100) == (False, False)
    assert look_at_the_image(opencode, project, monkeypatch, 30_000)[1]
