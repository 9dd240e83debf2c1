"""Time adoption, removal, the forge commands, the router and the doctor, and count their requests.

Run: python -m benchmarks.guest [PART...]

The servers run on loopback behind a relay, which holds each request back as a network would.
"""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks import large
from benchmarks.scenario import OCREW, call, commit, own_home
from benchmarks.timing import timed
from tests.forge.clones import Clone
from tests.router.upstream import Upstream
from tests.support.gitea import running_proxy
from tests.support.github.driver import running_github
from tests.support.omniroute import PASSWORD, OmniRoute
from tests.support.opencode import OpenCode

ROUND_TRIP_SECONDS = 0.05
FLEET_SIZE = 20
MANY_ISSUES = 500
PLANS = 10
MANY_PROVIDERS = 10
HOUSE_DENY = '--data=house_rules=[{"tool": "bash", "pattern": "* --wipe *", "action": "deny"}]'
OWNERS_FILES = {
    "package.json": '{"name": "shop", "scripts": {"test": "vitest", "format": "prettier -w ."}}\n',
    "eslint.config.js": "export default [];\n",
    ".pre-commit-config.yaml": "repos: []\n",
    ".gitignore": "node_modules/\n",
    "AGENTS.md": "# Shop\n\nUse tabs.\n",
    ".opencode/agents/dba.md": "---\ndescription: Owns the schema\n---\nWrite SQL.\n",
}
TOOL_CALLS = {
    "issue_list": {},
    "issue_read": {"number": 1},
    "issue_create": {"title": "Follow up", "body": "Text."},
    "comment": {"number": 1, "body": "Text."},
    "ci_status": {},
}


@contextmanager
def distant(url: str) -> Iterator:
    with running_proxy(url) as relay:
        relay.fault = lambda *_: time.sleep(ROUND_TRIP_SECONDS)
        yield relay


def measure(work: str, *arguments: object, cwd: Path | None = None, relay=None) -> None:
    """Runs the command once, since most of these commands change what they are run on."""
    trace = Path.home() / "git-trace"
    trace.write_text("")
    requests_before = len(relay.requests) if relay else 0
    os.environ["GIT_TRACE"] = str(trace)
    cost = timed(OCREW, *arguments, cwd=cwd)
    del os.environ["GIT_TRACE"]
    row = f"{work:44}{cost.wall * 1000:7.0f} ms {cost.cpu * 1000:7.0f} ms CPU"
    row += f" {trace.read_text().count('trace: built-in: git'):5} git processes"
    if relay:
        row += f" {len(relay.requests) - requests_before:5} requests"
    print(row, flush=True)


def owners_repository(root: Path) -> Path:
    for path, text in OWNERS_FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    commit(root)
    return root


def local(scratch: Path) -> None:
    call(OCREW, "adopt", owners_repository(scratch / "warm-up"))
    small, big = owners_repository(scratch / "small"), owners_repository(scratch / "big")
    large.add_files(big)
    commit(big)
    for label, root in (("a small repo", small), (f"{large.FILES:,} files", big)):
        measure(f"adopt, {label}", "adopt", root)
        commit(root)
        measure(f"remove, {label}", "remove", root)
    fleet = [shutil.copytree(small, scratch / f"fleet/app{number}") for number in range(FLEET_SIZE)]
    measure(f"adopt, {FLEET_SIZE} folders", "adopt", *fleet)


async def time_tools(root: Path, relay, label: str) -> None:
    server = StdioServerParameters(command=str(OCREW), args=["mcp", "-C", str(root)], env=dict(os.environ))
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        print(f"{'mcp, until its tools are listed':44}{(time.perf_counter() - started) * 1000:7.0f} ms")
        for name, arguments in TOOL_CALLS.items():
            if name == "issue_create":
                arguments = arguments | {"title": f"Follow up on {label}"}
            started, requests_before = time.perf_counter(), len(relay.requests)
            result = await client.call_tool(name, arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            milliseconds, requests = (time.perf_counter() - started) * 1000, len(relay.requests)
            print(f"{f'{name}, {label}':44}{milliseconds:7.0f} ms {requests - requests_before:5} requests")


def one_repository(scratch: Path, host, relay) -> None:
    root, name = scratch / "shop", f"{host.organisation()}/shop"
    call(OCREW, "new", root, "--defaults", "-dforge=github", f"-dforge_url={relay.url}")
    measure("forge, a new repository", "forge", "--repo", name, cwd=root, relay=relay)
    measure("forge, nothing to do", "forge", cwd=root, relay=relay)
    clone = Clone(root, host, name)
    for label, more_issues in (("few issues", 1), (f"{MANY_ISSUES} issues", MANY_ISSUES)):
        for number in range(more_issues):
            clone.api("POST", "/issues", title=f"Wish {number}")
        for number in range(PLANS):
            clone.publish("plan", f"p{more_issues}-{number}", f"Plan {number}", at=int(time.time()))
        measure(f"forge --publish, {PLANS} plans, {label}", "forge", "--publish", cwd=root, relay=relay)
        asyncio.run(time_tools(root, relay, label))


def fleet(scratch: Path, host, relay, size: int) -> None:
    owner, root = host.organisation(), owners_repository(scratch / f"member{size}")
    clones = [Clone.pushed(root, host, None, f"{owner}/app{number}") for number in range(size)]
    which = ("--forge", relay.url, "--owner", owner)
    measure(f"adopt --owner, {size} repos", "adopt", *which, relay=relay)
    for clone in clones:
        clone.merge(1).raise_for_status()
    measure(f"sync --owner, {size} repos, no change", "sync", *which, relay=relay)
    measure(f"sync --owner, {size} repos, new pull requests", "sync", *which, HOUSE_DENY, relay=relay)
    measure(f"sync --owner, {size} repos, the same again", "sync", *which, HOUSE_DENY, relay=relay)


def forge(scratch: Path) -> None:
    """On the stand-in for an Enterprise Server, which does not make ocrew wait a second between writes."""
    (scratch / "hub").mkdir()
    with running_github(scratch / "hub", is_enterprise=True) as host, distant(host.url) as relay:
        os.environ[host.token_variable] = host.token
        one_repository(scratch, host, relay)
        for size in (1, FLEET_SIZE):
            fleet(scratch, host, relay, size)


def router(scratch: Path) -> None:
    with ExitStack() as stack:
        provider = stack.enter_context(Upstream(offers=("claude-sonnet-4", "gemini-2.5-pro")))
        (scratch / "router").mkdir()
        omniroute = stack.enter_context(OmniRoute(scratch / "router", proxy=provider.url))
        relay = stack.enter_context(distant(omniroute.url))
        root = scratch / "routed"
        call(OCREW, "new", root, "--defaults", f"-drouter_url={relay.url}")
        os.environ["OMNIROUTE_PASSWORD"] = PASSWORD
        omniroute.connect("provider0", provider)
        measure("router --fill --apply, 1 provider", "router", "--fill", "--apply", cwd=root, relay=relay)
        measure("router, 1 provider", "router", cwd=root, relay=relay)
        for number in range(1, MANY_PROVIDERS):
            omniroute.connect(f"provider{number}", provider)
        measure(f"router, {MANY_PROVIDERS} providers", "router", cwd=root, relay=relay)

        for major in (1, 2):
            opencode = OpenCode(major, scratch / f"home{major}", provider)
            os.environ.update(opencode.env, OMNIROUTE_API_KEY=omniroute.key)
            call(OCREW, "doctor", "--trust", cwd=root)
            measure(f"doctor, OpenCode {major}", "doctor", cwd=root, relay=relay)
        large.add_files(root)
        commit(root)
        measure(f"doctor, OpenCode 2, {large.FILES:,} files", "doctor", cwd=root, relay=relay)


PARTS = {"local": local, "forge": forge, "router": router}

if __name__ == "__main__":
    with own_home() as home:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](home)
