"""Every check, by its stable id. A finding may be less severe than its check's worst case."""

from typing import NamedTuple

from ocrew_sync.checks.edits import Edit

SEVERITIES = ("note", "warning", "error")


class Check(NamedTuple):
    severity: str
    title: str
    fixable: bool = False


CHECKS = {
    "unreadable": Check("error", "A file cannot be opened, or is past a limit of size or nesting"),
    "invalid-json": Check("error", "A config does not parse"),
    "unread-file": Check("warning", "A config has a name that OpenCode does not read"),
    "invalid-yaml": Check("error", "Frontmatter does not parse, so the agent loses its rules", True),
    "duplicate-key": Check("error", "A key appears twice", True),
    "tab-indent": Check("error", "Frontmatter is indented with tabs", True),
    "frontmatter-ignored": Check("error", "Frontmatter is not at the very start, or not in UTF-8", True),
    "frontmatter-unclosed": Check("warning", "Frontmatter has no closing `---`, so the prompt is empty"),
    "no-frontmatter": Check("warning", "A README or other plain file loads as an agent"),
    "unquoted-colon": Check(
        "warning", "An unquoted colon loses the frontmatter when OpenCode 1 reloads", True
    ),
    "bad-value": Check("error", "A wrong or missing value makes OpenCode stop, or drop its entry", True),
    "misspelt-key": Check("error", "A key is misspelt, misplaced or from another tool", True),
    "unknown-key": Check("note", "Metadata is sent to the provider as request options"),
    "opencode2-only": Check("warning", "Syntax of OpenCode 2 that OpenCode 1 ignores or refuses"),
    "mixed-syntax": Check("error", "The syntaxes of OpenCode 1 and 2 are mixed, and rules are dropped", True),
    "inert-key": Check("error", "A rule names no tool, such as `write` or `Edit`", True),
    "switch-overridden": Check("error", "An entry of `tools` is replaced by another"),
    "dead-rule": Check("error", "A later, wider rule always wins", True),
    "merge-order": Check("error", "Merging two files puts rules in another order"),
    "deny-lifted": Check("warning", "An agent's wide allow lifts a project-wide deny"),
    "pattern-misses": Check("warning", "A pattern does not match what it seems to", True),
    "pattern-too-wide": Check("warning", "A deny matches inside a word, and stops everyday commands"),
    "prefix-bypass": Check("note", "A denied command runs with a prefix"),
    "shell-writes": Check("warning", "Editing is denied, but the shell can write"),
    "edits-agents": Check("warning", "A restricted agent can rewrite agents or the config"),
    "env-readable": Check("note", "A wide allow lifts the default question about `.env`"),
    "delegated-write": Check("note", "An agent that cannot edit can delegate to any agent that can"),
    "nested-delegation": Check("warning", "A subagent may start itself"),
    "unattended-ask": Check(
        "error", "An `ask` stops a run that nobody watches (an error with `--unattended`)"
    ),
    "unknown-model": Check("error", "A model is malformed, not listed, or on a disabled provider"),
    "unknown-agent": Check("error", "`default_agent` or a `task` rule names no usable agent"),
    "missing-file": Check("warning", "A `{file:}` reference leads nowhere"),
    "defined-twice": Check("warning", "Two agent files share a name, or a config has a twin"),
    "name-differs": Check("note", "`name` renames an agent on OpenCode 1 only"),
    "crew-incomplete": Check("error", "A role or a part of the guard is missing"),
    "crew-default-deny": Check("error", 'The project or a role does not start from `"*": deny`'),
    "crew-git": Check("error", "Git can be written other than by devops through `crew_git`"),
    "crew-review": Check("error", "An agent other than the reviewer can give the verdict"),
    "crew-edits": Check("error", "A role can edit outside its job"),
    "crew-shell": Check("error", "A role that has no shell has one"),
    "crew-delegation": Check(
        "error", "A subagent delegates, or the orchestrator does so to `build` or `plan`"
    ),
    "crew-protected": Check("error", "An agent can edit the crew's rules, hooks or state"),
    "crew-secrets": Check("error", "An agent can read secret files"),
    "crew-ask": Check("warning", "A role has an `ask` rule"),
    "bad-waiver": Check("error", "A waiver has no reason, names no check, or waives nothing"),
}


class Place(NamedTuple):
    file: str
    line: int | None = None


class Finding(NamedTuple):
    """`message` says what OpenCode really does."""

    id: str
    severity: str
    file: str
    line: int
    message: str
    remedy: str
    fix: Edit | None = None


def found(
    check: str, place: Place, message: str, remedy: str, severity: str | None = None, fix: Edit | None = None
) -> Finding:
    return Finding(
        check, severity or CHECKS[check].severity, place.file, place.line or 1, message, remedy, fix
    )
