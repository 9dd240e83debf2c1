"""Tool arguments that several tests share."""

DESIGN = {
    "target": "A parser and a printer share one record.",
    "modules": "parser, printer",
    "data": "One record type.",
    "contracts": "parse(text) -> record",
    "migrations": "none",
    "tests": "A round trip.",
    "pull_requests": "One.",
    "escalate_when": "The record must change.",
}
ESCALATION = {
    "title": "The record has no id",
    "area": "contract",
    "context": "Writing the printer.",
    "assumption": "Each record has an id.",
    "found": "Old records have none.",
    "code": "printer.py:1",
    "options": ["Generate ids", "Make the id optional"],
    "question": "May the id be absent?",
}
RESOLUTION = {
    "escalation": "E1",
    "decision": "Make the id optional",
    "reason": "Old data",
    "resume": "printer",
}


def task(name, *paths, owner="backend", needs=()):
    return {"id": name, "owner": owner, "title": f"Do {name}", "paths": list(paths), "needs": list(needs)}


def plan(*tasks, **more):
    return {"goal": "Round trips", "strategy": "hybrid", "reason": "Disjoint", "tasks": list(tasks), **more}
