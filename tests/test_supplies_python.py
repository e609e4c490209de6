"""In a copy of the project, Python imports the copy."""

import os
import py_compile
import sys
from pathlib import Path

from fable_runner.supplies import poetry
from fable_runner.supplies.relocation import Relocation
from tests.supplies_support import VERSION, WHERE, SuppliesCase, link, make_environment, posix_only, write

PYTHON = ".venv/Scripts/python.exe" if sys.platform == "win32" else ".venv/bin/python"


class AnEnvironmentInTheProject(SuppliesCase):
    def setUp(self):
        super().setUp()
        self.site = self.install_editable(self.project / ".venv")

    def assert_is_faithful(self):
        self.bring()
        self.assert_imports_only_the_copy(self.copy / PYTHON, "-c", WHERE)
        self.assertEqual(self.ways_back(PYTHON), [])

    def test_a_path_file(self):
        self.assert_is_faithful()

    def test_a_finder_module_with_bytecode(self):
        self.copy = self.root / "it's here" / "fable-1"
        finder = write(
            self.site / "__editable___finder.py", f"import sys; sys.path.append({str(self.project / 'src')!r})"
        )
        py_compile.compile(str(finder), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
        write(self.site / "demo.pth", "import __editable___finder")
        self.assert_is_faithful()

    @posix_only
    def test_a_project_that_was_installed_through_a_link(self):
        link(self.root / "short cut", self.project)
        write(self.site / "demo.pth", f"{self.root}/short cut/src")
        self.assert_is_faithful()

    @posix_only
    def test_the_link_tree_of_strict_mode(self):
        tree = "build/__editable__.demo-1-py3-none-any"
        link(self.project / tree / "demo/__init__.py", self.project / "src/demo/__init__.py")
        write(self.project / "build/lib/demo.py")
        write(self.site / "demo.pth", str(self.project / tree))
        self.bring()
        self.assertEqual(self.supplies.paths, [".venv/", f"{tree}/"])
        self.assertEqual((self.copy / tree / "demo/__init__.py").resolve(), self.copy / "src/demo/__init__.py")

    def test_a_tree_of_hard_links_is_a_way_back(self):
        tree = self.project / "build/__editable__.demo-1-py3-none-any"
        write(tree / "demo/__init__.py")
        write(self.site / "demo.pth", str(tree))
        self.bring()
        self.assertIn("hard-linked", self.ways_back(PYTHON)[0])

    def test_metadata_in_the_source_comes_only_for_an_egg_link(self):
        self.ignore("*.egg-info")
        write(self.project / "src/demo.egg-info/PKG-INFO")
        self.bring()
        self.assertEqual(self.supplies.paths, [".venv/"])
        write(self.site / "demo.egg-link", f"{self.project / 'src'}\n../")
        self.bring()
        self.assertEqual(self.supplies.paths, [".venv/", "src/demo.egg-info/"])

    def test_a_version_file_comes_if_the_build_is_told_to_write_it(self):
        self.ignore("_*.py", "!__init__.py")
        write(self.project / "pyproject.toml", '[tool.setuptools_scm]\nversion_file = "src/demo/_version.py"\n')
        write(self.project / "src/demo/_version.py")
        write(self.project / "src/demo/_secrets.py")
        self.bring()
        self.assertCountEqual(self.supplies.paths, [".venv/", "src/demo/_version.py"])

    @posix_only
    def test_scripts_start_wherever_the_copy_is(self):
        for folder in ("plain", "with space", "long" * 60):
            with self.subTest(folder):
                self.copy = self.root / folder / "fable-1"
                self.bring()
                self.assert_imports_the_copy(".venv/bin/demo")
                self.assert_imports_the_copy("/bin/sh", "-c", ". .venv/bin/activate && demo")

    @posix_only
    def test_one_that_is_activated(self):
        self.activate(self.project / ".venv")
        self.bring()
        self.assertEqual(self.supplies.variables(self.env)["VIRTUAL_ENV"], str(self.copy / ".venv"))
        self.assert_imports_only_the_copy("demo")


@posix_only
class AnEnvironmentOutside(SuppliesCase):
    def setUp(self):
        super().setUp()
        self.prefix = self.root / "outside"

    def test_one_that_is_activated(self):
        site = self.install_editable(self.prefix)
        write(site / "library/__init__.py")
        self.activate(self.prefix)
        self.bring()
        self.bring()
        self.assertEqual(self.in_copy("python", "-c", "import library").stderr, "")
        self.assertEqual(self.ways_back("python"), [])
        self.assertEqual((site / "demo.pth").read_text(), f"{self.project}/src\n")
        self.assert_imports_only_the_copy("demo")

    def test_one_without_the_project_is_left_alone(self):
        write(make_environment(self.prefix) / "other.pth", f"{write(self.root / 'proj2/a.py').parent}\n")
        self.activate(self.prefix)
        self.bring()
        self.assertEqual(self.supplies.variables(self.env), {})
        self.assertEqual(self.ways_back(self.prefix / "bin/python"), [])

    def test_one_behind_an_ignored_link(self):
        self.install_editable(self.prefix)
        link(self.project / ".venv", self.prefix)
        self.bring()
        self.assertFalse((self.copy / ".venv").is_symlink())
        self.assert_imports_only_the_copy(".venv/bin/demo")

    def test_one_deep_in_an_ignored_folder(self):
        self.ignore(".direnv")
        self.install_editable(self.project / ".direnv/python")
        self.activate(self.project / ".direnv/python")
        self.bring()
        self.assert_imports_only_the_copy("demo")

    def test_the_user_site(self):
        python = self.prefix / "bin/python"
        link(python, Path(sys.executable).resolve())
        user = self.root / "home/.local"
        write(user / f"lib/{VERSION}/site-packages/demo.pth", f"{self.project}/src\n")
        write(user / "bin/demo", f"#!{python}\n{WHERE}\n", 0o755)
        self.env["PATH"] = f"{user}/bin:{python.parent}"
        self.bring()
        self.assertEqual(self.ways_back("demo"), [])
        self.assert_imports_only_the_copy("demo")

    def test_pyenv_is_read_and_not_run(self):
        ran = self.root / "ran"
        version = self.root / "pyenv/versions/3.12.10"
        for program in (self.root / "pyenv/shims/python", version / "bin/python"):
            write(program, f"#!/bin/sh\n: > {ran}\n", 0o755)
        write(self.root / "pyenv/versions/3.12.9/bin/python")
        write(version / "lib/python3.12/site-packages/demo.pth", f"{self.project}/src\n")
        write(self.project / ".python-version", "3.12\n")
        self.env["PATH"] = str(self.root / "pyenv/shims")
        self.bring()
        first = Path(self.supplies.variables(self.env)["PATH"].split(":")[0])
        self.assertEqual((first / "python").resolve(), version / "bin/python")
        self.assertFalse(ran.exists())

    def test_poetry_finds_one_under_the_name_for_the_copy(self):
        write(self.project / "pyproject.toml")
        self.env["POETRY_CACHE_DIR"] = str(self.root / "cache")
        self.install_editable(self.root / f"cache/virtualenvs/demo{poetry._mark(str(self.project))}-py3.11")
        self.bring()
        folder = self.supplies.variables(self.env)["POETRY_VIRTUALENVS_PATH"]
        self.assert_imports_only_the_copy(f"{folder}/demo{poetry._mark(str(self.copy))}-py3.11/bin/demo")

    def test_poetrys_name_is_the_one_that_it_was_seen_to_use(self):
        self.assertEqual(poetry._mark("/home/me/demo"), "-MVI3C1T2")

    def test_commands_that_reach_it_directly_are_ways_back(self):
        self.install_editable(self.prefix)
        write(self.root / "home/.conda/environments.txt", f"{self.prefix}\n")
        link(self.root / "tools/demo", self.prefix / "bin/demo")
        self.env["PATH"] = str(self.root / "tools")
        self.bring()
        for words in (
            [self.prefix / "bin/python", "-m", "unittest"],
            ["timeout", "5", self.prefix / "bin/demo"],
            [".", self.prefix / "bin/activate"],
            ["true", "&&", "demo"],
            ["conda", "run", "-n", "outside", "pytest"],
        ):
            with self.subTest(words):
                self.assertIn("imports the original", self.ways_back(*words)[0])
        self.assertEqual(self.ways_back("grep", "demo", "README"), [])


class FullPaths(SuppliesCase):
    def test_the_originals_code_is_a_way_back(self):
        self.bring()
        for word in (self.project, f"--rootdir={self.project}", f"-I{self.project}/src", f"cd {self.project}; make"):
            with self.subTest(word):
                self.assertIn("names the original", self.ways_back("run", word)[0])

    def test_other_paths_are_not(self):
        self.ignore("data/")
        self.copy = self.project / "build/fable-1"
        data = write(self.project / "data/large.csv")
        neighbours = [write(self.root / name / "a") for name in ("proj2", "proj 2", "proj.old")]
        self.bring()
        for word in (*neighbours, data, self.copy / "src", self.root, "src/demo"):
            with self.subTest(word):
                self.assertEqual(self.ways_back("run", word), [])


class Rewriting(SuppliesCase):
    def rewritten(self, name, data):
        relocation = Relocation({str(self.project): str(self.root / "a copy")})
        return relocation.content(str(self.project / name), os.fsencode(data))

    def test_a_url(self):
        found = self.rewritten("direct_url.json", f'{{"url": "{self.project.as_uri()}"}}')
        self.assertEqual(found.decode(), f'{{"url": "{(self.root / "a copy").as_uri()}"}}')

    def test_a_binary_file_is_left_alone(self):
        data = os.fsencode(f"\x7fELF\0 {self.project} ")
        self.assertEqual(self.rewritten("bin/tool", data), data)

    def test_pips_launcher_for_windows(self):
        found = self.rewritten("demo.exe", f"MZ\0#!{self.project / 'python.exe'}\nPK\3\4\0")
        self.assertEqual(found, os.fsencode(f'MZ\0#!"{self.root / "a copy/python.exe"}"\nPK\3\4\0'))

    @posix_only
    def test_shell_words_stay_whole(self):
        new = f"{self.root}/a copy/src"
        for name, line, expected in (
            ("activate", "VIRTUAL_ENV={0}", f"VIRTUAL_ENV='{new}'"),
            ("demo", "'''exec' {0} \"$0\"", f"'''exec' '{new}' \"$0\""),
            ("tsc", 'export NODE_PATH="{0}:{0}:$NODE_PATH"', f'export NODE_PATH="{new}:{new}:$NODE_PATH"'),
        ):
            with self.subTest(name):
                self.assertEqual(self.rewritten(name, line.format(self.project / "src")).decode(), expected)
