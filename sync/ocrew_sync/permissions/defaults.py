"""The tools, agents and rules that OpenCode starts with."""

import os

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.permissions.rules import flatten

BUILT_IN_MODES = {"build": "primary", "plan": "primary", "general": "subagent", "explore": "subagent"}
INTERNAL_AGENTS = ("compaction", "title", "summary")

TOOLS = (
    *("read", "edit", "bash", "task", "glob", "grep", "list", "lsp", "skill", "webfetch", "websearch"),
    *("question", "todowrite", "external_directory", "doom_loop", "plan_enter", "plan_exit"),
)
# Other names for a tool. As permission keys they work on OpenCode 2 alone.
SYNONYMS = {"write": "edit", "patch": "edit", "apply_patch": "edit", "shell": "bash", "subagent": "task"}
RENAMED_ON_2 = {"bash": "shell", "task": "subagent"}
PATH_TOOLS = ("read", "edit", "external_directory")

ENV_FILES = {"*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"}
EXPLORING = ("grep", "glob", "list", "bash", "webfetch", "websearch", "read")


def tool_on(major: int, tool: str) -> str:
    """The name under which that major version's rules know a tool."""
    tool = SYNONYMS.get(tool, tool)
    return RENAMED_ON_2.get(tool, tool) if major == 2 else tool


def data_folder() -> str:
    return os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "opencode")


def default_rules(major: int, agent: str) -> list[Rule]:
    blocks = _blocks_on_1() if major == 1 else _blocks_on_2()
    rules = flatten(blocks[""])
    if agent in BUILT_IN_MODES:
        rules += flatten(blocks[agent])
    return rules


def closing_rules(major: int, rules: list[Rule]) -> list[Rule]:
    """What OpenCode appends after everything that people wrote."""
    if major == 2:
        return [Rule("browser", "*", "deny"), Rule("skill", "browser", "deny")]
    tool, output = "external_directory", f"{data_folder()}/tool-output/*"
    is_denied = any(rule.pattern == output and rule.tool == tool and rule.action == "deny" for rule in rules)
    return [] if is_denied else [Rule(tool, output, "allow")]


def _blocks_on_1() -> dict[str, object]:
    scratch = os.path.join(os.environ.get("TMPDIR") or "/tmp", "opencode")
    outside = {"*": "ask", f"{data_folder()}/tool-output/*": "allow", f"{scratch}/*": "allow"}
    return {
        "": {
            "*": "allow",
            "doom_loop": "ask",
            "external_directory": outside,
            **dict.fromkeys(("question", "plan_enter", "plan_exit"), "deny"),
            "read": {"*": "allow", **ENV_FILES},
        },
        "build": {"question": "allow", "plan_enter": "allow"},
        "plan": {
            "question": "allow",
            "plan_exit": "allow",
            "task": {"general": "deny"},
            "external_directory": {f"{data_folder()}/plans/*": "allow"},
            "edit": {"*": "deny", ".opencode/plans/*.md": "allow"},
        },
        "general": {"todowrite": "deny"},
        "explore": {
            "*": "deny",
            **dict.fromkeys(EXPLORING, "allow"),
            "external_directory": outside,
        },
    }


def _blocks_on_2() -> dict[str, object]:
    plans = os.path.expanduser("~/.opencode/plan/*")
    return {
        "": {"*": "allow", "read": ENV_FILES},
        "build": {"question": "allow"},
        "plan": {"question": "allow", "edit": {"*": "deny", plans: "allow"}},
        "general": {"question": "deny", "subagent": "deny"},
        "explore": {
            "*": "deny",
            **dict.fromkeys(("shell", "grep", "glob", "webfetch", "websearch"), "allow"),
            "read": {"*": "allow", **ENV_FILES},
            "subagent": "deny",
            "external_directory": "allow",
        },
    }
