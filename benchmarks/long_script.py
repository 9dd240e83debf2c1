"""A script of 180 subagents in real OpenCode, and what going on with it costs.

Run: python -m benchmarks.long_script [MAJOR...]. The model is scripted, and answers at once.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.cost import characters
from tests.support.model import Model, call
from tests.support.opencode import OpenCode, Session
from tests.support.projects import make_project

# The thorough budget has 180 slots, and keeps the last three for qa, the reviewer and devops.
JURORS = 177
JURY = f"""\
YES_OR_NO = {{"type": "boolean"}}
votes = await parallel([agent("research", f"Judge it, juror {{n}}.", YES_OR_NO) for n in range({JURORS})])
"""
BREAKS_OFF = JURY + "votes[999]"
MENDED = JURY + '[await agent(role, "Go on.") for role in ("qa", "reviewer", "devops")]\nsum(votes)'


class Cost(NamedTuple):
    seconds: float
    requests: int
    of_the_lead: int
    characters: int


def run(session: Session, script: str, expected: str) -> Cost:
    model = session.opencode.model
    model.reset()
    model.script("research", *[call("crew_result", value=True)] * JURORS)
    lead = model.script("orchestrator", call("crew_run", script=script))
    began = time.perf_counter()
    session.prompt()
    seconds = round(time.perf_counter() - began, 1)
    if expected not in lead.results[0]:
        raise RuntimeError(lead.results[0])
    return Cost(seconds, len(model.requests), len(lead.requests), sum(map(characters, model.requests)))


def main() -> None:
    print(f"{'':44}", *(f"{field:>12}" for field in Cost._fields))
    for major in map(int, sys.argv[1:] or "12"):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Model(major) as model,
            OpenCode(major, Path(scratch, "home"), model) as opencode,
        ):
            project = make_project(Path(scratch, "project"), router_url=model.url, budget="thorough")
            session = opencode.prompt(project)  # so that OpenCode's start is not timed
            costs = {
                f"{JURORS} subagents, then an error": run(session, BREAKS_OFF, f"Subagents run: {JURORS}."),
                "mended, with the last 3": run(session, MENDED, f"Result: {JURORS}\nSubagents run: 3."),
            }
            for label, cost in costs.items():
                print(f"{f'OpenCode {major}, {label}':44}", *(f"{count:12,}" for count in cost))


if __name__ == "__main__":
    main()
