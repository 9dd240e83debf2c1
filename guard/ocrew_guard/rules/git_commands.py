"""Which git commands change a repository, and which repository they work on."""

from __future__ import annotations

import re
from typing import NamedTuple

from ocrew_guard.rules.invocations import Invocation
from ocrew_guard.rules.words import is_known

VALUED_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
ALWAYS_WRITE = frozenset(
    {
        *("add", "am", "checkout", "checkout-index", "cherry-pick", "clean", "commit", "commit-tree"),
        *("fast-import", "fetch", "filter-branch", "filter-repo", "gc", "merge", "mv", "prune", "pull"),
        *("push", "read-tree", "rebase", "repack", "reset", "restore", "revert", "rm", "send-pack", "stage"),
        *("switch", "update-index", "update-ref"),
    }
)
# These write, unless their first operand is one of those given. An empty one stands for no operand.
READING_FORMS = {
    "bisect": ("", "log"),
    "notes": ("", "list", "show"),
    "remote": ("", "show", "get-url"),
    "sparse-checkout": ("", "list"),
    "stash": ("list", "show"),
    "submodule": ("", "status", "summary", "foreach"),
    "worktree": ("", "list"),
}
# With one of these options, the operands of `git branch` and `git tag` choose what is listed.
LISTING = frozenset(
    {
        *("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at"),
        *("--sort", "--format", "--all", "--remotes", "--verify"),
    }
)
SHORT_LISTING = {"branch": ("-a", "-r", "-av", "-avv", "-rv"), "tag": ("-n", "-v")}
CONFIG_WRITES = ("set", "unset", "edit", "--unset", "--unset-all", "--add", "--remove-section", "--edit")
CONFIG_READS = ("get", "list", "--get", "--get-all", "--get-regexp", "--get-urlmatch", "-f", "--file")
NAMES_ONLY = ("check-ignore", "check-attr", "ls-files", "ls-tree", "status")
ABOUT_COMMITS = ("log", "shortlog", "reflog", "rev-list", "rev-parse", "branch", "tag", "describe", "remote")
SUMMARIES = ("--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--quiet")
SHOWS_PATCHES = re.compile(
    r"-[a-z]*[pucLU].*|--(?:patch|unified|cc|dd|word-diff|color-words|binary|check|diff-merges).*"
)


class GitCommand(NamedTuple):
    verb: str
    arguments: list[str]  # those after the verb
    folder: str | None  # None where the command leaves open which repository it means

    @property
    def operands(self) -> list[str]:
        return [argument for argument in self.arguments if not argument.startswith("-")]

    @property
    def options(self) -> set[str]:
        return {argument.partition("=")[0] for argument in self.arguments if argument.startswith("-")}

    @property
    def may_print_files(self) -> bool:
        """Whether it can print the content of a file, in any version."""
        is_summary = self.verb == "diff" and not self.options.isdisjoint(SUMMARIES)
        if self.verb in ABOUT_COMMITS or is_summary:
            return any(map(SHOWS_PATCHES.fullmatch, self.options))
        return self.verb not in NAMES_ONLY

    @property
    def writes(self) -> bool:
        verb, operands, options = self.verb, self.operands, self.options
        first = operands[0] if operands else ""
        if self.arguments in (["-h"], ["--help"]):
            return False
        if verb in READING_FORMS:
            return first not in READING_FORMS[verb]
        if verb in SHORT_LISTING:
            return bool(operands) and options.isdisjoint({*LISTING, *SHORT_LISTING[verb]})
        if verb == "config":
            given = {first, *options}
            sets_value = len(operands) > 1 and given.isdisjoint(CONFIG_READS)
            return sets_value or not given.isdisjoint(CONFIG_WRITES)
        if verb == "reflog":
            return first in ("expire", "delete")
        if verb == "symbolic-ref":
            return len(operands) > 1
        if verb == "apply":
            return "--check" not in options and not options.isdisjoint({"--index", "--cached"})
        return verb in ALWAYS_WRITE


def git_command(invocation: Invocation) -> GitCommand | None:
    if invocation.program != "git":
        return None
    arguments = invocation.arguments
    elsewhere = "GIT_DIR" in invocation.variables or "GIT_WORK_TREE" in invocation.variables
    at = 1
    while at < len(arguments) and arguments[at].startswith("-"):
        option, value = arguments[at], "".join(arguments[at + 1 : at + 2])
        if option.startswith(("--git-dir", "--work-tree")) or (option == "-C" and not is_known(value)):
            elsewhere = True
        elif option == "-C":
            invocation = invocation._replace(folder=invocation.path(value))
        at += 2 if option in VALUED_OPTIONS else 1
    if at >= len(arguments):
        return None
    return GitCommand(arguments[at], arguments[at + 1 :], None if elsewhere else invocation.folder)
