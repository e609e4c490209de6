"""A project, a copy of it, and Python environments laid out as the real tools lay them out."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from fable_runner.supplies.supplies import Supplies
from fable_runner.system.files import remove_tree
from fable_runner.system.git import clean_environment
from fable_runner.system.trees import Trees

VERSION = f"python{sys.version_info.major}.{sys.version_info.minor}"
WHERE = "import demo; print(demo.__file__)"
posix_only = unittest.skipIf(sys.platform == "win32", "needs symbolic links, modes or #! lines")


def write(path, content="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mode:
        path.chmod(mode)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def make_environment(prefix):
    """Gives its site-packages. As with Python before 3.13, it does not ignore itself."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--without-scm-ignore-files", prefix], check=True)
    return prefix / ("Lib" if sys.platform == "win32" else f"lib/{VERSION}") / "site-packages"


class SuppliesCase(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(remove_tree, str(self.root))
        self.project = self.root / "proj"
        self.copy = self.root / "copies" / "fable-1"
        home = str(self.root / "home")
        self.env = {"PATH": os.defpath, "HOME": home, "USERPROFILE": home}
        self.env |= {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
        write(self.project / "src/demo/__init__.py")
        self.ignore(".venv", "node_modules", "build/", "__pycache__")
        self.git("init", "-q")

    def git(self, *args):
        subprocess.run(["git", *args], cwd=self.project, env=clean_environment(), check=True, capture_output=True)

    def ignore(self, *patterns):
        with open(self.project / ".gitignore", "a") as file:
            file.writelines(f"{pattern}\n" for pattern in patterns)

    @property
    def supplies(self):
        """A new object each time, as after a kill."""
        return Supplies(str(self.project), str(self.copy))

    def bring(self, is_denied=lambda path: False):
        if not self.copy.exists():
            self.git("add", "--all")
            self.copy.mkdir(parents=True)
            self.git("checkout-index", "--all", f"--prefix={self.copy.as_posix()}/")
        self.supplies.bring(Trees(str(self.project), clean_environment()).ignored(), is_denied, self.env)

    def install_editable(self, prefix):
        site = make_environment(prefix)
        write(site / "demo.pth", f"{self.project / 'src'}\n")
        write(prefix / "bin/demo", f"#!{prefix}/bin/python\n{WHERE}\n", 0o755)
        return site

    def activate(self, prefix):
        self.env |= {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin{os.pathsep}{os.defpath}"}

    def in_copy(self, *argv):
        env = self.env | self.supplies.variables(self.env)
        return subprocess.run(argv, cwd=self.copy, env=env, capture_output=True, text=True, timeout=60)

    def assert_imports_the_copy(self, *argv):
        result = self.in_copy(*argv)
        self.assertEqual(result.stdout.strip(), str(self.copy / "src/demo/__init__.py"), result.stderr)

    def assert_imports_only_the_copy(self, *argv):
        self.assert_imports_the_copy(*argv)
        shutil.rmtree(self.copy / "src/demo")
        self.assertIn("No module named 'demo'", self.in_copy(*argv).stderr)

    def ways_back(self, *words):
        return self.supplies.ways_back(list(map(str, words)), self.env)
