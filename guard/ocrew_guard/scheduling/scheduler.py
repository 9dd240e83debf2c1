"""Starts jobs through the plugin, a few at a time, and tells whoever submitted each how it ended.

Everything happens in the calling thread. Other threads only put work into the inbox.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import queue
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Callable

from ocrew_guard import ledger
from ocrew_guard.core import processes
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.runs import JobOpened, JobSkipped, PhaseBegan, RunEnded, RunStarted
from ocrew_guard.policy import claims, secrets
from ocrew_guard.policy.paths import overlap
from ocrew_guard.scheduling import admission
from ocrew_guard.scheduling.jobs import Ending, Job
from ocrew_guard.scheduling.link import Link, News, Order
from ocrew_guard.scheduling.open_sessions import OpenSessions
from ocrew_guard.workflow import reports, view

AT_ONCE = 8
RESULT_REMINDER = "Your result has not arrived. Hand it in now with crew_result."
VERDICT_REMINDER = "A verdict in prose does not count. Give it now with crew_review."
RESUMING = "Your last turn on this was cut off. Check what of it is in the files, and do the rest."
OnEnd = Callable[[Ending], None]


@dataclass
class Slot:
    """A job from its submission to its end."""

    job: Job
    on_end: OnEnd
    phase: str
    session: str = ""
    reminded: bool = False
    ending: Ending | None = None  # as far as it is known


class Scheduler:
    def __init__(self, project: Project, lead: Actor, link: Link, vet: admission.Vet) -> None:
        self.project = project
        self.lead = lead
        self.link = link
        self.vet = vet
        self.inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.waiting: list[Slot] = []
        self.running: dict[int, Slot] = {}
        self.numbers = itertools.count()
        self.open_sessions = OpenSessions(project, lead.session)
        self.phase = ""
        self.outcome = "interrupted"  # until the run says otherwise

    @contextlib.contextmanager
    def run_named(self, name: str, way_on: str, request: str = "") -> Iterator[None]:
        """`way_on` is the call that goes on with the run, should it not finish."""
        process = processes.identify(os.getpid())
        started = RunStarted(name, way_on, self.lead.session, process, self._masked(request))
        with ledger.transaction(self.project) as tx:
            other = tx.state.board(self.project.worktree).run
            if other and other.status() == "running":
                raise Refusal(f"The run of {other.name} is still going on in this worktree. Wait for it.")
            tx.append(started)
        self.link.listen(lambda news: self.inbox.put(functools.partial(self._hear, news)))
        try:
            yield
            if self.outcome == "finished":
                self.open_sessions.clear()
        finally:
            with ledger.transaction(self.project) as tx:
                for slot in self.running.values():
                    claims.release_turn(tx, slot.session)
                tx.append(RunEnded(self.outcome))

    def begin_phase(self, name: str) -> None:
        if name != self.phase:
            self.phase = name
            ledger.log(self.project, PhaseBegan(name))
            view.rewrite(self.project)

    def submit(self, job: Job, on_end: OnEnd) -> None:
        self.waiting.append(Slot(job, on_end, self.phase))

    def drop_waiting(self) -> None:
        self.waiting.clear()

    def step(self) -> None:
        """Start or refuse one job, or else wait for one thing to happen."""
        slot = self._next_to_start() if self.inbox.empty() else None
        if slot:
            self._open(slot)
        else:
            self.inbox.get()()

    def drain(self) -> None:
        while self.waiting or self.running:
            self.step()

    def run_all(self, jobs: Sequence[Job]) -> list[Ending]:
        endings: dict[int, Ending] = {}
        for place, job in enumerate(jobs):
            self.submit(job, functools.partial(endings.__setitem__, place))
        self.drain()
        return [endings[place] for place in range(len(jobs))]

    def _next_to_start(self) -> Slot | None:
        """A job waits for those that hold its paths, and lets others pass meanwhile."""
        if len(self.running) >= AT_ONCE:
            return None
        held = [path.lower() for slot in self.running.values() for path in slot.job.paths]
        for place, slot in enumerate(self.waiting):
            if not any(overlap(path.lower(), other) for path in slot.job.paths for other in held):
                return self.waiting.pop(place)
        return None

    def _open(self, slot: Slot) -> None:
        cut_off = self.open_sessions.of(slot.job.key)
        try:
            slot.job = job = slot.job._replace(brief=self.vet(slot.job))
            model = admission.model_for(self.project, job)
            if not cut_off:  # it gets its slot in the budget back, which a rehearsal would not see
                admission.rehearse(self.project, self.lead, job)
        except Refusal as refusal:
            self._end(slot, Ending("refused", str(refusal)))
            return
        number = next(self.numbers)
        self.running[number] = slot
        order = Order(
            "open",
            number,
            text=job.title,
            role=job.role,
            model=model,
            ends_with=job.ends_with,
            withheld=job.withheld,
            session=cut_off,
        )
        self.link.send(order)

    def _hear(self, news: News) -> None:
        slot = self.running[news.job]
        if news.news == "opened":
            self._send_brief(slot, news)
        elif news.news == "handed_in":
            self._take_result(slot, news)
        elif news.news == "replied":
            self._take_reply(slot, news)
        elif news.news == "closed":
            del self.running[news.job]
            self._end(slot, slot.ending or Ending("failed", "Its turn ended early."))
        else:
            # A result that was handed in stands, even if the last words after it fail.
            self._close(slot, news.job, slot.ending or Ending(news.news, self._masked(news.text)))

    def _send_brief(self, slot: Slot, news: News) -> None:
        slot.session = news.text
        resumes = slot.session == self.open_sessions.of(slot.job.key)
        self.open_sessions.add(slot.job.key, slot.session)
        try:
            with ledger.transaction(self.project) as tx:
                admission.claim_paths(tx, self._subagent(slot), slot.job)
                tx.append(JobOpened(slot.session, slot.phase, resumes))
        except Refusal as refusal:
            self._close(slot, news.job, Ending("refused", str(refusal)))
            return
        brief = slot.job.brief
        if resumes:
            brief += f"\n\n{RESUMING}"
        self.link.send(Order("prompt", news.job, brief))

    def _take_result(self, slot: Slot, news: News) -> None:
        try:
            if slot.job.check is None:
                raise Refusal("No result was asked of you. Your closing reply is your report.")
            slot.ending = Ending("finished", "", slot.job.check(news.value))
        except Refusal as refusal:
            self.link.send(Order("reject", news.job, str(refusal)))
        else:
            self.link.send(Order("accept", news.job, "Taken."))

    def _take_reply(self, slot: Slot, news: News) -> None:
        reply = self._masked(news.text)
        reminder = self._reminder_for(slot, reply)
        if reminder:
            slot.reminded = True
            self.link.send(Order("prompt", news.job, reminder))
        elif slot.job.check and slot.ending is None:
            self._close(slot, news.job, Ending("failed", f"It handed in no result, and said: {reply}"))
        else:
            self._record_report(slot, reply)
            value = slot.ending.value if slot.ending else None
            self._close(slot, news.job, Ending("finished", reply, value))

    def _reminder_for(self, slot: Slot, reply: str) -> str:
        """A subagent that forgot the one call that it was sent for is asked once more."""
        if slot.reminded or self._escalations_of(slot):
            return ""
        if slot.job.check and slot.ending is None:
            return RESULT_REMINDER
        if slot.job.ends_with == "verdict" and not reports.is_unfinished(reply):
            review = ledger.read(self.project).worktree(self.project.worktree).review
            if review is None or review.session != slot.session:
                return VERDICT_REMINDER
        return ""

    def _record_report(self, slot: Slot, reply: str) -> None:
        """The end of a turn records its closing reply, but some jobs have none, or one that is private."""
        report = reports.read_reply(reply)
        if slot.job.is_private:
            # Later subagents see the state, and would read this answer before they give their own.
            status = report.status if report and not slot.job.check else "done"
            report = reports.ReportArguments(status, "Given to the script.")
        elif not slot.job.ends_with:
            return
        state = ledger.read(self.project)
        task = state.board(self.project.worktree).tasks.get(state.session(slot.session).task)
        if report and task and task.status == "running":
            reports.crew_report(self.project, self._subagent(slot), report)

    def _subagent(self, slot: Slot) -> Actor:
        return Actor(slot.job.role, slot.session, self.lead.session, self.lead.pid)

    def _close(self, slot: Slot, number: int, ending: Ending) -> None:
        slot.ending = ending
        self.link.send(Order("close", number))

    def _end(self, slot: Slot, ending: Ending) -> None:
        if ending.kind != "finished":
            with ledger.transaction(self.project) as tx:
                claims.release_turn(tx, slot.session)
                tx.append(JobSkipped(slot.job.role, slot.job.title, ending.kind, one_line(ending.text)))
        slot.on_end(ending._replace(escalations=self._escalations_of(slot)))
        self.open_sessions.remove(slot.job.key)

    def _escalations_of(self, slot: Slot) -> list[str]:
        if not slot.session:
            return []
        open_ones = ledger.read(self.project).escalations.values()
        return [raised.id for raised in open_ones if raised.session == slot.session]

    def _masked(self, text: str) -> str:
        return secrets.mask(text, secrets.known(self.project))
