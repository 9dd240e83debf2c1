"""A folder's name alone does not make it build output."""

import pytest

from tests.gates.steps import ignore, start_with
from tests.guard.driver import Agent, person, put


@pytest.mark.slow
def test_hand_written_files_in_a_folder_with_a_builds_name_come_back(project):
    start_with(project, {"rust/Cargo.toml": "", "web/package.json": "{}"})
    ignore(project, "bin/", "build/", "dist/", "target/", "vendor/")
    by_hand = ["bin/deploy.sh", "build/notes.md", "src/dist/a.txt", "target/list.csv", "vendor/patched.c"]
    built = ["rust/target/app", "web/dist/app.js", "native/build/CMakeCache.txt"]
    put(project, {name: name for name in by_hand + built})
    with Agent(project, "backend") as backend:
        assert "ocrew work recover" not in backend.shell(f"rm {' '.join(built)}")
        assert "ocrew work recover" in backend.shell(f"rm {' '.join(by_hand)}")
    person(project, "work", "recover")
    assert [(project / name).read_text() for name in by_hand] == by_hand
