"""What the ledger's events add up to. Nothing here grows with the age of a project."""

from __future__ import annotations

from typing import Any, Callable

State = dict[str, Any]
Event = dict[str, Any]
KEPT = 50


def initial() -> State:
    return {
        "claims": [],
        "messages": [],
        "turns": {},
        "overrides": [],
        "requests": {},
        "requests_filed": 0,
        "commits": [],
        "refs_made": [],
        "trees": {},
        "damaged": {},  # a mark of each unreadable line that no person has accepted -> its number
    }


def tree(state: State, name: str) -> dict[str, Any]:
    """The part of the state that belongs to one worktree."""
    blank: dict[str, Any] = {
        "authors": {},  # uncommitted path -> the roles that changed it
        "written": {},  # the same paths -> their digest when the crew last wrote them
        "shared": [],  # those that already held a person's uncommitted edit
        "tests": None,
        "red_base": None,
        "shown": {},  # reviewer's session -> the digests put before it
        "review": None,
        "pause": None,
    }
    found: dict[str, Any] = state["trees"].setdefault(name, blank)
    return found


def fold(state: State, event: Event) -> None:
    step = STEPS.get(event["kind"])
    if step:
        step(state, event)


def _push(items: list[Any], item: Any) -> None:
    items.append(item)
    del items[:-KEPT]


def _claim(state: State, event: Event) -> None:
    details = {key: value for key, value in event.items() if key not in ("v", "kind", "paths")}
    state["claims"] += [{**details, "path": path} for path in event["paths"]]


def _release(state: State, event: Event) -> None:
    paths = set(event["paths"])
    state["claims"] = [
        claim
        for claim in state["claims"]
        if claim["session"] != event["session"] or claim["path"] not in paths
    ]


def _delivered(state: State, event: Event) -> None:
    state["messages"] = [message for message in state["messages"] if message["to"] != event["to"]]


def _turn_end(state: State, event: Event) -> None:
    state["turns"].pop(event["session"], None)
    tree(state, event["tree"])["shown"].pop(event["session"], None)


def _override_used(state: State, event: Event) -> None:
    for override in state["overrides"]:
        if (override["guard"], override["tree"], override["used"]) == (event["guard"], event["tree"], False):
            override["used"] = True
            return


def _change(state: State, event: Event) -> None:
    here = tree(state, event["tree"])
    for path, digest in event["paths"].items():
        here["authors"][path] = sorted({*here["authors"].get(path, ()), event["role"]})
        here["written"][path] = digest
    here["shared"] = sorted({*here["shared"], *event["shared"]})


def _settled(state: State, event: Event) -> None:
    here = tree(state, event["tree"])
    for path in event["paths"]:
        here["authors"].pop(path, None)
        here["written"].pop(path, None)
    here["shared"] = sorted(set(here["shared"]) - {*event["paths"], *event.get("unshared", ())})


def _tests(state: State, event: Event) -> None:
    here = tree(state, event["tree"])
    here["tests"] = event
    if event["result"] == "passed":
        here["red_base"] = None


def _shown(state: State, event: Event) -> None:
    shown = tree(state, event["tree"])["shown"]
    shown[event["session"]] = event["digests"]
    for session in list(shown)[:-KEPT]:
        del shown[session]


def _commit(state: State, event: Event) -> None:
    _settled(state, event)
    for number in event["requests"]:
        state["requests"].pop(number, None)
    _push(state["commits"], {key: value for key, value in event.items() if key not in ("v", "kind", "paths")})


def _request(state: State, event: Event) -> None:
    state["requests_filed"] += 1
    state["requests"][event["id"]] = {**event, "agreed_by": "", "applied": not event["patch"]}


def _update_request(**changes: Callable[[Event], Any]) -> Callable[[State, Event], None]:
    def step(state: State, event: Event) -> None:
        state["requests"].get(event["id"], {}).update({key: get(event) for key, get in changes.items()})

    return step


def _keep_as(key: str) -> Callable[[State, Event], None]:
    return lambda state, event: tree(state, event["tree"]).update({key: event})


def _damage_accepted(state: State, event: Event) -> None:
    for mark in event["marks"]:
        state["damaged"].pop(mark, None)


STEPS: dict[str, Callable[[State, Event], object]] = {
    "claim": _claim,
    "release": _release,
    "message": lambda state, event: _push(state["messages"], event),
    "message.delivered": _delivered,
    "turn.start": lambda state, event: state["turns"].update({event["session"]: event}),
    "turn.end": _turn_end,
    "override": lambda state, event: _push(state["overrides"], {**event, "used": False}),
    "override.used": _override_used,
    "change": _change,
    "change.settled": _settled,
    "tests": _tests,
    "tests.red-base": _keep_as("red_base"),
    "review.shown": _shown,
    "review": _keep_as("review"),
    "commit": _commit,
    "ref": lambda state, event: _push(state["refs_made"], [event["ref"], event["target"]]),
    "request": _request,
    "request.agreed": _update_request(agreed_by=lambda event: event["by"]),
    "request.applied": _update_request(applied=lambda event: True, tree=lambda event: event["tree"]),
    "request.closed": lambda state, event: state["requests"].pop(event["id"], None),
    "pause": _keep_as("pause"),
    "resume": lambda state, event: tree(state, event["tree"]).update(pause=None),
    "damage.accepted": _damage_accepted,
    "tree.gone": lambda state, event: state["trees"].pop(event["name"], None),
}
