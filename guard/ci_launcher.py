"""The launcher of the CI steps. Run it as `python3 -I .ocrew/ci STEP`, in the top folder of a checkout."""

import os
import runpy
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
CREW = os.path.dirname(HERE)
launcher = runpy.run_path(os.path.join(CREW, "guard", "__main__.py"))
launcher["remove_cache_if_cut_short"](HERE)
# What the steps know of each stack, as JSON.
STACKS = "{}"

from ocrew_guard.ci.steps import main  # noqa: E402

sys.exit(main(os.path.dirname(CREW), STACKS))
