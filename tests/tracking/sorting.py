"""Asking the guard whose each change is, and playing a call in steps."""

from ocrew_guard.core.project import Project
from ocrew_guard.tracking import ownership
from tests.guard.driver import state


def owners(project):
    found = ownership.of(Project(str(project)), state(project))
    held = {held.path: held.reason for held in found.held}
    return dict.fromkeys(found.crew, "crew") | dict.fromkeys(found.persons, "person") | held


def lost(project):
    return sorted({loss.path for loss in ownership.of(Project(str(project)), state(project)).lost})


def begin(agent, tool, **args):
    """Returns the function that ends the call and gives its note."""
    memo = agent.ask("before", tool=tool, args=args)["memo"]
    return lambda ok=True: agent.ask("after", tool=tool, args=args, memo=memo, ok=ok, texts=[])["note"]


def by_tool(agent, name, **args):
    agent.ask("before", tool=name, args=args)
    return agent.tool(name, **args)
