# Every door imports this first, so it has to parse on any Python.
import sys

__version__ = "0.4.0"
OLDEST_PYTHON = (3, 15)

if sys.version_info < OLDEST_PYTHON:
    sys.exit(
        "fable-mode needs Python 3.15 or newer, and this is "
        + sys.version.split()[0]
        + ". Use python3.15 (py -3.15 on Windows). For the hooks, run the installer with it, and trust them again."
    )
