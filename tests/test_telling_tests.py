"""Which files are a check's tests, and which are the work."""

import json
import subprocess
import tempfile
import tomllib
import unittest
from pathlib import Path

from support import posix_only

from fable_runner.proof import file_kinds
from fable_runner.proof.file_kinds import Kind
from fable_runner.proof.objections import matching

TESTS = """tests/helpers.py test/util.py pkg/tests/data/a.json a/test/b.js src/a.test.tsx src/__mocks__/fs.js a_test.go
    a/testdata/in.txt src/snapshots/a.snap out.golden conftest.py tox.ini jest.config.js vitest.setup.ts .mocharc.yml
    src/test/java/A.java spec/a_spec.rb spec/fixtures/a.yml lib/a_unittest.cc App.Tests/A.cs testing/util.py"""
CODE = """pkg/testing.py src/pkg/testing/tools.py django/test/client.py latest.py contest/a.py spec/openapi.yaml
    src/main/java/AbTest.java Latest.java pkg/test_client.py src/commands/test.js app/fixtures/a.json src/spec/a.ts
    README.md vite.config.ts"""
RUST = "fn a() {{ {} }}\n#[cfg(test)]\nmod tests {{ {} }}\n"
# The command, a path, its kind, and its versions.
KINDS = [
    ("pytest", "pkg/test_a.py", Kind.TEST, "def test_a(): pass"),
    ("grep -q word USAGE.md && pytest", "USAGE.md", Kind.CODE),
    ("test -f tests/test_x.py", "tests/test_x.py", Kind.CODE),
    ("ruff check .", "tests/test_x.py", Kind.CODE),
    ("python -m mypy tests && python cli.py", "tests/test_x.py", Kind.CODE),
    ("ruff check tests/ && pytest", "tests/test_x.py", Kind.TEST),
    ("grep -q jest package.json", "package.json", Kind.CODE),
    ("cd a && bash scripts/check.sh", "a/scripts/check.sh", Kind.TEST),
    ("sh -c './ci/all'", "ci/all", Kind.TEST),
    ("./all.sh", "all.sh", Kind.TEST, "echo", "python -m pytest -q"),
    ("python probe.py", "probe.py", Kind.TEST, "import a\nassert a.b()"),
    ("python main.py", "main.py", Kind.CODE, "print(1)"),
    ("python checkout.py", "checkout.py", Kind.CODE, "print(1)"),
    ("python cli.py --since 3 | grep -q x", "cli.py", Kind.CODE, "assert True"),
    ('test "$(./tool)" = 3', "tool", Kind.CODE, "diff a b"),
    ("./tool > out && diff out expected.txt", "expected.txt", Kind.TEST),
    ("./tool > out && diff out expected.txt", "out", Kind.CODE),
    ("pytest -c ci.ini", "ci.ini", Kind.TEST),
    ("pytest --cov calc", "calc.py", Kind.CODE, "def add(): pass"),
    ("npx mocha checks", "checks/a.js", Kind.TEST, "it('adds', () => {})"),
    ("pytest calc.py", "calc.py", Kind.INSEPARABLE, "def add(): pass\ndef test_add(): pass"),
    ("python calc.py", "calc.py", Kind.INSEPARABLE, "def add(): pass\nassert add()"),
    ("pytest --doctest-modules", "a.py", Kind.INSEPARABLE, ">>> 1"),
    ("pytest", "a.py", Kind.CODE, ">>> 1"),
    ("npm test", "a.ts", Kind.INSEPARABLE, "if (import.meta.vitest) {}"),
    ("ctest", "CMakeLists.txt", Kind.INSEPARABLE, "add_test(a a)"),
    ("cargo test", "src/lib.rs", Kind.INSEPARABLE, RUST.format(1, 1), RUST.format(2, 2)),
    ("cargo test", "src/lib.rs", Kind.INSEPARABLE, "", "/// ```\n/// a()\n/// ```"),
    ("cargo test", "src/lib.rs", Kind.CODE, RUST.format(1, 1), RUST.format(2, 1)),
    ("cargo test --test api", "src/lib.rs", Kind.CODE, RUST.format(1, 1), RUST.format(2, 2)),
    ("npm test", "package.json", Kind.HARNESS_PART, "", "{}"),
    ("npm test", "package.json", Kind.INSEPARABLE, "{}", "{"),
    ("pytest", "pyproject.toml", Kind.INSEPARABLE, "[tool]\npytest.ini_options.addopts = '-q'"),
    ("pytest", "setup.cfg", Kind.INSEPARABLE, "no section"),
    ("make test", "Makefile", Kind.INSEPARABLE, "test:\nifdef A\n\ta\nendif\n"),
]


def files(check, folder="", protect=()):
    return file_kinds.TestFiles(check, folder, protect)


def kind(check, path, *versions):
    return files(check).kind_of(path, lambda: [version.encode() for version in versions or [""]])


def graft(check, path, code, tests):
    return files(check).graft(path, code.encode(), tests.encode()).decode()


@posix_only
class Kinds(unittest.TestCase):
    def test_the_usual_names_are_tests_without_being_read(self):
        for path in TESTS.split():
            with self.subTest(path):
                self.assertIs(files("make test").kind_of(path, self.fail), Kind.TEST)

    def test_a_product_with_such_a_name_is_code(self):
        for path in CODE.split():
            with self.subTest(path):
                self.assertIs(kind("make test", path), Kind.CODE)

    def test_the_command_and_the_content_decide_the_rest(self):
        for check, path, expected, *versions in KINDS:
            with self.subTest(check, path=path):
                self.assertIs(kind(check, path, *versions), expected)

    def test_protect_names_what_git_matches_and_outranks_all(self):
        paths = ["a.md", "p/a.md", "p/d/a.md", "p/d/e/b.txt", "p/dd", "p/[z-a].c"]
        top = self.enterContext(tempfile.TemporaryDirectory())
        subprocess.run(["git", "init", "-q", top], check=True)
        for path in paths:
            Path(top, path).parent.mkdir(exist_ok=True)
            Path(top, path).touch()
        for pattern in ("*.md", "a.md", "d", "d/", "./d/*", "d/**", "**/b.txt", "d?", "[a-c].md", "../a.md", "[z-a].c"):
            with self.subTest(pattern):
                told = files("grep -rq x .", "p", [pattern])
                protected = [path for path in sorted(paths) if told.kind_of(path, list) is Kind.TEST]
                self.assertEqual(protected, matching(top, "p", [pattern]))


class Selection(unittest.TestCase):
    def test_where_files_are_named_other_cases_do_not_matter(self):
        for check in ("pytest tests/test_a.py::test_b", "python -m unittest tests.test_a.A"):
            with self.subTest(check):
                told = files(check, "p")
                self.assertTrue(told.names("p/tests/test_a.py"))
                for path in ("p/tests/test_a.py", "p/tests/helpers.py", "p/conftest.py", "p/pyproject.toml"):
                    self.assertTrue(told.may_matter(path), path)
                for path in ("p/tests/test_b.py", "p/a.py"):
                    self.assertFalse(told.may_matter(path), path)

    def test_a_folder_names_no_file_but_all_in_it_matter(self):
        for check in (
            "pytest tests",
            "pytest test_a.py tests/",
            "pytest test_a.py && pytest",
            "pytest tests/test_*.py",
        ):
            with self.subTest(check):
                self.assertFalse(files(check).names("tests/test_b.py"))
                self.assertTrue(files(check).may_matter("tests/test_b.py"))

    def test_helpers_and_fixtures_are_not_cases(self):
        for path in ("tests/test_a.py", "a.test.js", "test/a.js", "a_test.go", "tests/api.rs"):
            self.assertTrue(files("make test").is_a_case(path), path)
        for path in ("tests/util.py", "test/helpers.js", "conftest.py", "testdata/a_test.go", "a.test.js.snap"):
            self.assertFalse(files("make test").is_a_case(path), path)


class Grafts(unittest.TestCase):
    def test_a_file_whose_part_is_alike_keeps_its_bytes(self):
        for path, code, tests in [
            ("package.json", '\ufeff{"version":"1","jest":{}}', '{"jest": {}, "version": "2"}'),
            ("pyproject.toml", "[tool.pytest]\r\na=1\r\n[project]\r\nv=1", "[project]\nv=2\n[tool.pytest]\na = 1\n"),
            ("setup.cfg", "[metadata]\nv=1", "[metadata]\nv=2"),
            ("Makefile", "all:\n\ta\ntest:\n\tt", "all:\n\tb\ntest:\n\tt\n"),
            ("package.json", "", '{"name": "new"}'),
        ]:
            with self.subTest(path):
                self.assertEqual(graft("make test", path, code, tests), code)

    def test_a_package_takes_the_scripts_that_judge(self):
        def package(value):
            names = ["test:unit", "probe", "preprobe", "inner", "build", "lint"]
            scripts = dict.fromkeys(names, value) | {"probe": "npm run inner"}
            return json.dumps({"version": value, "scripts": scripts, "jest": value})

        grafted = json.loads(graft("npm run build && npm run probe", "package.json", package("a"), package("b")))
        self.assertEqual([name for name, value in grafted["scripts"].items() if value == "a"], ["build", "lint"])
        self.assertEqual(grafted["version"], "a")
        self.assertEqual(grafted["jest"], "b")

    def test_python_settings_take_their_test_sections(self):
        grafted = graft("pytest", "pyproject.toml", "[tool.tox]\na=1\n[project]\nv=1", "[project]\nv=2\n[tool.pytest]")
        self.assertEqual(tomllib.loads(grafted), {"project": {"v": 1}, "tool": {"pytest": {}}})
        grafted = graft("pytest", "setup.cfg", "[metadata]\nv=1", "[tool:pytest]\na=2\n[metadata]\nv=2")
        self.assertEqual(grafted, "[metadata]\nv=1\n[tool:pytest]\na=2\n")

    def test_a_makefile_takes_its_test_rules_in_place(self):
        text = "LATEST = {0}\nTESTS := {1} \\\n  x\n\napp:\n\tcc {0}\n\ntest: app unit\n\tt {1}\nunit:\n\t@pytest {1}\n"
        self.assertEqual(graft("make test", "Makefile", text.format(1, 1), text.format(2, 2)), text.format(1, 2))


class FolderWithBrackets(unittest.TestCase):
    def test_its_name_is_no_glob_for_protect(self):
        self.assertIs(files("make", "app/[id]", ["data/**"]).kind_of("app/[id]/data/a", list), Kind.TEST)


if __name__ == "__main__":
    unittest.main()
