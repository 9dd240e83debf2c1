"""The scripts that come with ocrew."""

from pathlib import Path

from ocrew_guard.scheduling.messages import Example

SANDBOXED = Path(__file__).with_name("sandboxed")


def load() -> list[Example]:
    files = sorted((SANDBOXED / "examples").glob("*.py"))
    return [Example(file.stem, file.read_text(encoding="utf-8")) for file in files]
