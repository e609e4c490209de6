# Every door imports this first, so it has to parse on any Python.
import sys

__version__ = "0.4.0"

if sys.version_info < (3, 11):
    sys.exit("fable-mode needs Python 3.11 or newer, and this is " + sys.version.split()[0] + ".")
