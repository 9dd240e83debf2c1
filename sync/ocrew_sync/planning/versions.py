"""Which template and which house a project is on."""

from typing import NamedTuple

from ocrew_sync.house.record import HouseRecord
from ocrew_sync.rendering.source import BUILTIN

SHORT_ID = 7


class Versions(NamedTuple):
    """`house` is the place of the house file, or `--data-file`. It is None if none was ever applied."""

    template: str
    version: str | None
    house: str | None = None
    house_commit: str | None = None
    house_digest: str | None = None

    @property
    def template_label(self) -> str:
        version = self.version or "unknown"
        return version if self.template == BUILTIN else f"{version} of {self.template}"

    @property
    def house_label(self) -> str:
        """The digest is of the file's content, so it is the same for two copies of one house file."""
        if self.house is None:
            return "none"
        return f"{self.house} ({(self.house_digest or '')[:SHORT_ID]})"


class Upgrade(NamedTuple):
    """A project's versions before and after a sync, and its answer `commit_message`."""

    before: Versions
    after: Versions
    commit_message: str = ""

    @property
    def changes_template(self) -> bool:
        return self.before.template_label != self.after.template_label

    def lines(self) -> list[str]:
        lines = [f"template: {_from_to(self.before.template_label, self.after.template_label)}"]
        if self.before.house or self.after.house:
            lines.append(f"house: {_from_to(self.before.house_label, self.after.house_label)}")
        return lines


def versions_of(template: str, version: str | None, house: HouseRecord | None) -> Versions:
    if house is None or not house.place:
        return Versions(template, version)
    return Versions(template, version, house.place, house.commit or None, house.digest)


def _from_to(before: str, after: str) -> str:
    return after if before == after else f"{before} → {after}"
