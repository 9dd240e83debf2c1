"""Run as `python3 -I .ocrew/ci STEP`, in the top folder of a checkout."""

import os
import sys

sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

from ci.steps import main  # noqa: E402

sys.exit(main(os.path.dirname(sys.path[0])))
