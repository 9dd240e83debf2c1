"""OpenCode 2 gives plugins five seconds to start. Missing that once says nothing about the plugin."""

import os

import pytest

from ocrew import probes

# The message is that of OpenCode 2.2.5.
BUSY_OPENCODE = """\
#!/bin/sh
echo >> starts
if [ "$(wc -l < starts)" -le "$SLOW_STARTS" ]; then
    echo "ServiceUnavailableError: Location plugins did not finish activating" >&2
    exit 1
fi
touch "$OCREW_PROBE"
"""


@pytest.mark.parametrize(
    ("slow_starts", "level", "detail"), [(2, "ok", "loads it"), (99, "fail", "less busy")]
)
def test_a_slow_start_is_tried_again_and_never_passes_by_itself(
    tmp_path, monkeypatch, slow_starts, level, detail
):
    (tmp_path / "opencode").write_text(BUSY_OPENCODE)
    (tmp_path / "opencode").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLOW_STARTS", str(slow_starts))
    (check,) = probes.try_plugin(tmp_path, major=2).checks
    assert check.level == level and detail in check.detail
