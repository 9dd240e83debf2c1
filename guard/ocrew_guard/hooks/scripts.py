"""The hooks' shell code. While nothing is claimed, it starts no program but the person's own hook."""

from __future__ import annotations

from ocrew_guard.core.files import read_text

SIGNATURE = "# Written by ocrew, which rewrites it."
CHECK_FILE = "check-claims"
# Read by the pre-commit hook, with $ocrew set to the guard's folder in the clone.
CHECK = f"""{SIGNATURE}
ocrew_check_claims() (
  here=$(git rev-parse --git-dir) || exit
  for operation in MERGE_HEAD SQUASH_MSG rebase-merge rebase-apply; do
    [ ! -e "$here/$operation" ] || exit 0
  done
  while IFS= read -r root; do
    guard=$root/.ocrew/guard
    [ -f "$guard/__main__.py" ] || guard=$ocrew/spare/guard  # a branch from before the crew
    python3 -I "$guard/__main__.py" -C "$root" pre-commit </dev/null
    case $? in
      0) ;;
      3) exit 1 ;;
      *) echo "
ocrew: THE GUARD IS BROKEN, so claims were not checked and nothing was committed.
  To find the cause:    ocrew doctor
  To commit regardless: git commit --no-verify" >&2
         exit 1 ;;
    esac
  done <"$ocrew/roots"
)
for ocrew_mark in "$ocrew"/claimed/*; do
  if [ -e "$ocrew_mark" ] && [ -z "$OCREW_CHECKED" ]; then
    ocrew_check_claims || exit
    export OCREW_CHECKED=1
  fi
done
"""
READ_CHECK = f'[ ! -f "$ocrew/{CHECK_FILE}" ] || . "$ocrew/{CHECK_FILE}"'
# For a hook in .git/hooks.
CHECK_LINE = 'ocrew="${0%/*}/../ocrew"; ' + READ_CHECK + "  # ocrew's check of claims\n"
RUN_NEXT = '[ -x "$next" ] || exit 0\nexec "$next" "$@"\n'
IN_FRONT = f"#!/bin/sh\n{SIGNATURE}\n{CHECK_LINE}" + 'next="${0%/*}/../hooks-chained/pre-commit"\n' + RUN_NEXT
PERSONS_FOLDER = """\
folder=$(git config --type=path --get-all core.hooksPath | grep -v '/ocrew/hooks$' | tail -n 1)
[ -n "$folder" ] || folder=$(git rev-parse --git-common-dir)/hooks
"""
COMMON_HOOKS = (
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push"),
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-rebase", "post-checkout", "post-merge"),
    *("post-rewrite", "pre-auto-gc", "sendemail-validate"),
)
# Git runs these for every ref and every write of the index.
FREQUENT_HOOKS = ("reference-transaction", "post-index-change")
ALL_HOOKS = (*COMMON_HOOKS, *FREQUENT_HOOKS)


def passing_on(hook: str) -> str:
    """A hook in the guard's own folder, which runs the person's hook of that name."""
    check = 'ocrew="${0%/*}/.."; ' + READ_CHECK + "\n" if hook == "pre-commit" else ""
    return f"#!/bin/sh\n{SIGNATURE}\n{check}{PERSONS_FOLDER}next=$folder/{hook}\n{RUN_NEXT}"


def is_ours(path: str) -> bool:
    return SIGNATURE in read_text(path, 200)
