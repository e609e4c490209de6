"""Installs the project in each documented way, and uses it from outside the checkout. Needs build and pipx."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from fable_runner.codex.client import Codex  # noqa: E402
from fable_runner.lab.scratch import Scratch  # noqa: E402


def tool(*argv: str, **env: str) -> None:
    done = subprocess.run([sys.executable, "-m", *argv], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


with tempfile.TemporaryDirectory() as temp, Scratch(Codex.find().program) as lab:
    tool("build", "--outdir", temp, str(ROOT))
    (wheel,) = Path(temp).glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (name for name in archive.namelist() if name.endswith("METADATA"))
        assert b"Requires-Dist" not in archive.read(metadata)
        assert {name.split("/")[0] for name in archive.namelist()} == {"fable_runner", metadata.split("/")[0]}

    def fable(*args: str) -> str:
        done = lab.run(os.path.join(temp, "bin", "fable-mode"), *args)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    before = lab.config.read_bytes()
    pipx = {f"PIPX_{name.upper()}_DIR": os.path.join(temp, name) for name in ("bin", "man")}
    for number, source in enumerate((str(wheel), str(ROOT), f"git+{ROOT.as_uri()}")):
        tool("pipx", "install", "--force", source, PIPX_HOME=os.path.join(temp, "pipx"), **pipx)
        fable("install", *["--trust"] * (number == 0))  # the later ones are upgrades, which must keep that trust
        fable("init")
        assert fable("doctor").count(": trusted") == 7
        assert len(list(lab.home.glob("skills/**/fable-mode/**/SKILL.md"))) == 1
        assert temp not in lab.config.read_text(), "the hooks must outlive the virtual environment"
        print("installs from", source)
    fable("doctor", "--live")
    fable("install", "--uninstall")
    assert lab.config.read_bytes() == before and not (lab.home / "skills" / "fable-mode").exists()
