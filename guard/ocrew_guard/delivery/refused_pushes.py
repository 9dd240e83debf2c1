"""Name the right that a login lacks, from what a forge said when it refused a push.

Only a classic GitHub token can be asked for its scopes beforehand. A refused push changes nothing.
"""

from __future__ import annotations

import re

WORKFLOW_REFUSED = re.compile(r"refusing to allow .* to create or update (a )?workflow")
WRITE_REFUSED = re.compile(r"returned error: 403|Write access to repository not granted")


def missing_right(said: str) -> str:
    """Empty if the push failed for another reason."""
    if WORKFLOW_REFUSED.search(said):
        return (
            "The login may not change workflows. A classic token needs the scope `workflow`, and a "
            "fine-grained one write access to Workflows. For gh's login, run: gh auth refresh -s workflow"
        )
    if WRITE_REFUSED.search(said):
        return (
            "The login may not push here. Its account needs write access, and its token needs the scope "
            "`write:repository` on Forgejo, or on GitHub `repo` or write access to Contents."
        )
    return ""
