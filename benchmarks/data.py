"""Where the public recordings lie."""

import os
from pathlib import Path

DATA = Path(os.environ.get("PLANUM_DATA", "data")).resolve()
