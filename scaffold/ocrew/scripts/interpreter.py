"""Checking and running one script in Monty."""

import contextlib
import importlib.metadata
import json
import re
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import Any

from pydantic_monty import (
    AsyncFunctionSnapshot,
    AsyncMonty,
    AsyncMontySession,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    MontyTypingError,
    ResourceLimits,
)

from ocrew.scripts import mistakes
from ocrew.scripts.examples import SANDBOXED
from ocrew_guard.scheduling.messages import Start

# Time counts only while the script computes, and not while it waits for a subagent.
LIMITS = ResourceLimits(max_feed_duration_secs=3, max_memory=128_000_000, max_suspensions=50_000)
# The interpreter is ended if it is silent for this long by the clock, whatever it does.
SECONDS_OF_SILENCE = 120
LONGEST_RESULT = 20_000
PRINTED_KEPT = 2000
MISTAKES_SHOWN = 10
DIAGNOSTIC = re.compile(r"script:(\d+):\d+: \w+\[[\w-]+\] ")
# The prelude is the session's first input, and the script its second.
SCRIPT_IN_A_TRACEBACK = "<python-input-1>"

Functions = dict[str, Callable[..., Any]]


class Mistaken(Exception):
    """The script was not started."""


class BrokeOff(Exception):
    """The script raised an error, or met a limit."""


@contextlib.asynccontextmanager
async def _session(began: float) -> AsyncIterator[AsyncMontySession]:
    # Monty's own search for its program fails where packages come from more than one environment.
    files = importlib.metadata.files("pydantic-monty-runtime") or []
    program = next((str(file.locate()) for file in files if file.name == "monty"), None)
    async with (
        AsyncMonty(binary_path=program, execution_clock="cpu", request_timeout=SECONDS_OF_SILENCE) as pool,
        pool.checkout(
            script_name="script",
            limits=LIMITS,
            type_check=True,
            type_check_stubs=(SANDBOXED / "functions.pyi").read_text(encoding="utf-8"),
            type_check_format="concise",
            os_policy={
                "datetime": datetime.fromtimestamp(began, UTC),
                "random_start": {"seed": began},
                "sleep": "zero",
            },
        ) as session,
    ):
        await session.feed_run((SANDBOXED / "prelude.py").read_text(encoding="utf-8"), skip_type_check=True)
        yield session


async def check(start: Start) -> None:
    """Raises Mistaken. The script runs only up to its first call, which is not carried out."""
    found = mistakes.in_script(start.script, start.agents)
    async with _session(start.began) as session:
        try:
            at = await session.feed_start(start.script, inputs=_inputs(start), print_callback=lambda *_: None)
            # About a module that it does not know, the checker first asks the host.
            while isinstance(at, AsyncFunctionSnapshot) and str(at.function_name) == "import_stubs":
                at = await at.resume_auto()
        except MontyTypingError as error:
            found += _certain_mistakes(error)
        except MontyError as error:
            found = found or [_described(error)]
    if found:
        raise Mistaken("\n".join(found[:MISTAKES_SHOWN]))


def _certain_mistakes(error: MontyTypingError) -> list[str]:
    """The checker also objects to whatever might be None, which ordinary scripts are full of."""
    lines = DIAGNOSTIC.sub(r"line \1: ", error.display()).strip().splitlines()
    return [line for line in lines if not re.search(r"\bNone\b", line.rpartition("found ")[2])]


async def run(start: Start, functions: Functions) -> str:
    """The result as JSON, and the end of what the script printed. Raises BrokeOff."""
    printed = ""

    def keep(stream: str, text: str) -> None:
        nonlocal printed
        printed = (printed + text)[-PRINTED_KEPT:]

    def with_printed(text: str) -> str:
        return f"{text}\nPrinted:\n{printed.rstrip()}" if printed else text

    async with _session(start.began) as session:
        try:
            value = await session.feed_run(
                start.script,
                inputs=_inputs(start),
                external_lookup=functions,
                print_callback=keep,
                skip_type_check=True,
            )
        except MontyError as error:
            raise BrokeOff(with_printed(_described(error))) from None
    return with_printed(_shown(value))


def _inputs(start: Start) -> dict[str, Any]:
    return {"args": start.args, "roles": start.roles}


def _described(error: MontyError) -> str:
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return f"The interpreter stopped: {error}"
    lines = [frame.line for frame in error.traceback() if frame.filename == SCRIPT_IN_A_TRACEBACK]
    message = error.display("type-msg")[:PRINTED_KEPT]
    return f"line {lines[-1]}: {message}" if lines else message


def _shown(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, default=repr)
    except (TypeError, ValueError):  # a tuple as a key, or a list that holds itself
        text = repr(value)
    if len(text) > LONGEST_RESULT:
        return f"{text[:LONGEST_RESULT]} (cut: it has {len(text):,} characters)"
    return text
