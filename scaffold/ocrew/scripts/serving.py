"""The runner's side of its talk with the guard, on standard input and output."""

import asyncio
import itertools
import json
import os
import sys
import threading
from concurrent.futures import Future
from typing import Any, NoReturn

from ocrew.scripts import interpreter, mistakes, schemas
from ocrew_guard.core.records import decode, encode
from ocrew_guard.scheduling.messages import AgentCall, FromRunner, Start, ToRunner
from ocrew_guard.workflow.reports import read_reply


class Guard:
    """Carries the script's calls to the guard. A thread listens, so that a plain function can wait too."""

    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.answers: dict[int, Future[Any]] = {}
        self.writing = threading.Lock()

    def functions(self) -> interpreter.Functions:
        return {
            "_start_agent": self.agent,
            "test": self.test,
            "is_done": _is_done,
            "gates": lambda: self.ask(FromRunner("gates")).result(),
            "findings": lambda: self.ask(FromRunner("findings")).result(),
            "budget": lambda: self.ask(FromRunner("budget")).result(),
            "phase": lambda name: self.ask(FromRunner("phase", text=str(name))).result(),
        }

    async def agent(self, role: Any, prompt: Any, schema: Any, tier: Any, paths: Any) -> Any:
        for name, value in zip(mistakes.PARAMETERS, (role, prompt, schema, tier, paths), strict=True):
            mistake = mistakes.in_argument(name, value)
            if mistake:
                raise ValueError(f"agent(): {mistake}")
        call = AgentCall(role, prompt, schema, tier or "", list(paths or ()))
        return await asyncio.wrap_future(self.ask(FromRunner("agent", call=call)))

    async def test(self) -> Any:
        return await asyncio.wrap_future(self.ask(FromRunner("test")))

    def ask(self, message: FromRunner) -> Future[Any]:
        number = next(self.numbers)
        answer = self.answers[number] = Future()
        answer.set_running_or_notify_cancel()  # so that it outlives a script that breaks off
        self.say(message._replace(number=number))
        return answer

    def say(self, message: FromRunner) -> None:
        line = json.dumps(encode(message))
        with self.writing:
            print(line, flush=True)

    def listen(self) -> NoReturn:
        """Ends the process when the guard is gone. The interpreter then ends with its own input."""
        try:
            for line in sys.stdin:
                message = decode(ToRunner, json.loads(line))
                if message.kind == "answer":
                    self.answers.pop(message.number).set_result(message.value)
                else:
                    value, faults = schemas.check(message.schema, message.value)
                    self.say(FromRunner("checked", text=faults, value=value))
        finally:
            os._exit(0)


def _is_done(reply: object) -> bool:
    """As the guard reads a reply, since models dress the status up in many ways."""
    report = read_reply(reply) if isinstance(reply, str) else None
    return report is not None and report.status == "done"


def serve() -> None:
    start = decode(Start, json.loads(sys.stdin.readline()))
    guard = Guard()
    listener = threading.Thread(target=guard.listen, daemon=True)
    listener.start()
    guard.say(asyncio.run(_outcome(guard, start)))
    listener.join()  # subagents that are still at work may hand in values


async def _outcome(guard: Guard, start: Start) -> FromRunner:
    try:
        await interpreter.check(start)
        guard.say(FromRunner("sound"))
        return FromRunner("done", text=await interpreter.run(start, guard.functions()))
    except interpreter.Mistaken as mistakes_found:
        return FromRunner("mistaken", text=str(mistakes_found))
    except interpreter.BrokeOff as error:
        return FromRunner("broke", text=str(error))
