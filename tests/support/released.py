"""A project as ocrew 0.1.0 left it, on which to try every change that touches what a project stores.

It has hand edits (backend's `make deploy*` deny, the writer's prompt, AGENTS.md, `infra/*` in the settings,
ci.yml), two house rules, personal settings, the record of its last sync, its git hooks, and one commit by the
crew. The plan "Round trips" is open and uncommitted: task A is done, B is frozen by the escalation E1, and C
is pending. There are three checkpoints, and the person "Owner" has a claim on src/app.py.
"""

import tarfile

from tests.support.projects import CHECKOUT

ARCHIVE = CHECKOUT / "tests/upgrade/project-0.1.0.tar.xz"
ADOPTED_ARCHIVE = CHECKOUT / "tests/upgrade/adopted-0.1.0.tar.xz"


def unpack(folder, name):
    with tarfile.open(ARCHIVE) as archive:
        members = [member for member in archive if member.name.split("/")[0] == name]
        archive.extractall(folder, members)
    return folder / name


def project_from_0_1_0(folder):
    """Unpack the project into this folder, and return its root."""
    return unpack(folder, "shop")


def repo_adopted_by_0_1_0(folder):
    """It has its own agents, configuration and ignore rules. The tag `before` is from before the crew."""
    with tarfile.open(ADOPTED_ARCHIVE) as archive:
        archive.extractall(folder)
    return folder / "adopted"


def template_of_0_1_0(folder):
    return unpack(folder, "template-0.1.0")
