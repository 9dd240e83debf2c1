"""One run of a script: its calls become jobs, or are answered from the journal of an earlier run."""

from __future__ import annotations

import functools
import json
from collections import Counter
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.records import encode
from ocrew_guard.core.wording import one_line
from ocrew_guard.policy import claims, secrets
from ocrew_guard.scheduling import questions, saved
from ocrew_guard.scheduling.jobs import Ending, Job
from ocrew_guard.scheduling.journal import Journal
from ocrew_guard.scheduling.messages import AgentCall, FromRunner, Start, ToRunner
from ocrew_guard.scheduling.runner import Runner
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.workflow import reports

MOST_REFUSALS_IN_A_ROW = 100
MOST_QUESTIONS_IN_A_ROW = 500
PROBLEMS_SHOWN = 10
GO_ON = "Run it again and it goes on: finished calls are replayed at no cost."


class ScriptRun:
    def __init__(
        self, scheduler: Scheduler, journal: Journal, start: Start, program: str, may_test: bool
    ) -> None:
        self.scheduler = scheduler
        self.project = scheduler.project
        self.journal = journal
        self.start = start
        self.runner = Runner(program, lambda said: scheduler.inbox.put(functools.partial(self._hear, said)))
        self.closing = ""  # once there is one, nothing more starts
        self.ran_to_its_end = False
        self.problems: Counter[str] = Counter()
        self.left_undone = False
        self.ran = 0
        self.replayed = 0
        self.refusals_in_a_row = 0
        self.questions_in_a_row = 0
        self.may_test = may_test
        self.has_tested = False
        # Once the files have changed, a verdict or answer in the journal may no longer hold.
        self.files_may_differ = journal.is_about_other_files()

    def run(self, name: str) -> str:
        """What the lead is told."""
        try:
            with self.scheduler.run_named(name, f"crew_run with the name {saved.LAST}"):
                self.runner.send(self.start)
                while not self.closing:
                    self.scheduler.step()
                self.scheduler.drain()
                self.scheduler.outcome = "finished" if self.ran_to_its_end else "stopped"
        finally:
            self.runner.stop()
        if self.ran_to_its_end:
            self.journal.end(self.left_undone)
        return self._summary()

    def _summary(self) -> str:
        lines = [self.closing, f"Subagents run: {self.ran}."]
        if self.replayed:
            lines[-1] += f" Replayed from an earlier run: {self.replayed}; `fresh` would start over."
        for problem, times in self.problems.most_common(PROBLEMS_SHOWN):
            lines.append(f"- {times} x {problem}")
        return "\n".join(lines)

    def _stop(self, closing: str) -> None:
        """Subagents that are at work finish, so that what they cost is not lost."""
        self.closing = self.closing or closing
        self.scheduler.drop_waiting()

    def _hear(self, message: FromRunner | None) -> None:
        if message is None:
            raise self.runner.death()
        if self.closing:
            return
        if message.kind == "mistaken":
            self.scheduler.outcome = "refused"
            raise Refusal(f"The script has a mistake, so no subagent was started.\n{message.text}")
        if message.kind == "sound":
            self.journal.begin()
            saved.remember(self.project, saved.Last(self.start.script, self.start.args))
        elif message.kind == "done":
            self.ran_to_its_end = True
            self._stop(f"Result: {message.text}")
        elif message.kind == "broke":
            self._stop(f"The script broke off.\n{message.text}\nMend it. {GO_ON}")
        elif message.call:
            self._call_agent(message.number, message.call)
        else:
            self._answer(message.number, self._ask(message))

    def _answer(self, number: int, value: Any) -> None:
        if not self.closing:
            self.runner.send(ToRunner("answer", number, value))

    def _ask(self, message: FromRunner) -> Any:
        self.questions_in_a_row += 1
        if self.questions_in_a_row > MOST_QUESTIONS_IN_A_ROW:
            self._stop(f"The script was stopped: it made {MOST_QUESTIONS_IN_A_ROW} calls with no subagent.")
        if message.kind == "phase":
            self.scheduler.begin_phase(one_line(message.text, 60))
            return None
        key = self.journal.key_for(message.kind)
        if key in self.journal.known and not self.files_may_differ:
            return self.journal.known[key].value
        value = self._look_up(message.kind)
        self.journal.record_question(key, value)
        return value

    def _look_up(self, question: str) -> object:
        if question == "gates":
            return questions.state_of_gates(self.project)
        if question == "findings":
            return questions.findings(self.project)
        if question == "budget":
            return questions.remaining_budget(self.project, self.scheduler.lead)
        if not self.may_test:
            return {"passed": False, "output": "Your rules do not allow crew_test."}
        result = questions.test(self.project, self.scheduler.lead, may_reuse=self.has_tested)
        self.has_tested = True
        return result

    def _call_agent(self, number: int, call: AgentCall) -> None:
        key = self.journal.key_for(encode(call))
        entry = self.journal.known.get(key)
        settings = self.project.settings
        is_outdated = self.files_may_differ and call.role in (settings.reviewer, settings.committer)
        if entry and entry.escalations:
            self._stop_for(
                [name for name in entry.escalations if name in ledger.read(self.project).escalations]
            )
        elif entry and not is_outdated:
            self.replayed += 1
            self.questions_in_a_row = 0
            self._answer(number, entry.value)
            return
        if self.closing:
            return
        on_end = functools.partial(self._agent_ended, number, key, call)
        try:
            self.scheduler.submit(self._job(call, key), on_end)
        except Refusal as refusal:
            on_end(Ending("refused", str(refusal)))

    def _job(self, call: AgentCall, key: str) -> Job:
        title = one_line(call.prompt.strip().partition("\n")[0], 60)
        paths = claims.claimable(self.project, call.paths)
        job = Job(
            call.role, call.prompt, title, paths, attached=paths, tier=call.tier, is_private=True, key=key
        )
        if call.paths:
            job = job._replace(brief=f"{job.brief}\n\nYour paths: {', '.join(job.paths)}")
        if call.schema is None:
            return job
        wanted = f"Your last call is crew_result, with a value of this schema: {json.dumps(call.schema)}"
        check = functools.partial(self._check, call.schema)
        return job._replace(brief=f"{job.brief}\n\n{wanted}", check=check, ends_with="result")

    def _check(self, schema: Any, value: Any) -> Any:
        secrets.require_absent(json.dumps(value, ensure_ascii=False), secrets.known(self.project))
        return self.runner.check(schema, value)

    def _agent_ended(self, number: int, key: str, call: AgentCall, ending: Ending) -> None:
        value = None
        if ending.kind == "finished":
            value = ending.text if call.schema is None else ending.value
        self._count(call.role, ending)
        report = reports.read_reply(ending.text)
        is_blocked = report is not None and report.status == "blocked"
        if ending.escalations or (ending.kind == "finished" and not is_blocked):
            self.journal.record_agent(key, value, ending.escalations)
        elif call.role in self.project.settings.roles and call.role != self.project.settings.lead:
            self.left_undone = True
        self._stop_for(list(ending.escalations))
        self._answer(number, value)

    def _count(self, role: str, ending: Ending) -> None:
        if ending.kind != "finished":
            self.problems[f"None for {one_line(role, 40)}, {ending.kind}: {one_line(ending.text)}"] += 1
        if ending.kind == "refused":
            self.refusals_in_a_row += 1
            if self.refusals_in_a_row >= MOST_REFUSALS_IN_A_ROW:
                self._stop(f"The script was stopped after {MOST_REFUSALS_IN_A_ROW} refusals in a row.")
            return
        self.ran += 1
        self.refusals_in_a_row = self.questions_in_a_row = 0
        if role not in self.project.settings.read_only:
            self.files_may_differ = True

    def _stop_for(self, escalations: list[str]) -> None:
        if escalations:
            self._stop(
                f"The script stopped at escalation {listed(escalations)}, which a person decides with "
                f"/resolve-escalation. After that: {GO_ON}"
            )
