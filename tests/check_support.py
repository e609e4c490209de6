"""Checks that count their runs, and stop in mid-run for as long as a test needs."""

from pathlib import Path

from support import PYTHON, wait_until

PRELUDE = """
import os, sys, time
from pathlib import Path

if {"copies", "trials"} & set(Path.cwd().parts):  # in such a copy it is only being tried
    sys.exit(1)

here = Path(__file__).parent
with open(here / "runs", "a") as runs:
    runs.write("x")

def pause():
    if not (here / "paused").exists():
        (here / "paused").touch()
        deadline = time.monotonic() + 60
        while here.exists() and not (here / "released").exists() and time.monotonic() < deadline:
            time.sleep(0.01)

"""


class Check:
    """Runs `source`, in which the first call of `pause()` waits for `release`.

    Its files are in the temp folder, which is outside the project and which a sandboxed check can write.
    """

    def __init__(self, lab, source, name="check"):
        self.folder = Path(lab.env["TMPDIR"], name)
        self.folder.mkdir()
        script = self.folder / "check.py"
        script.write_text(PRELUDE + source)
        (self.folder / "runs").touch()
        self.command = f'{PYTHON} "{script}"'

    @property
    def runs(self):
        return len((self.folder / "runs").read_text())

    def wait(self):
        wait_until((self.folder / "paused").exists)

    def release(self):
        (self.folder / "released").touch()
