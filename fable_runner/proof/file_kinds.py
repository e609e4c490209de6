"""Tells the tests of a check from the code that it tests. Paths are from the Git root, with forward slashes."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto

from fable_runner.ledger.exit_status import Check
from fable_runner.proof import content_signs, harness, usual_names
from fable_runner.proof.globs import any_of, protected_by
from fable_runner.proof.usage import usage_of
from fable_runner.proof.usual_names import name_of

Read = Callable[[], Sequence[bytes]]  # gives a file's old and new content

_JUDGE = re.compile(
    r"(^|/)(\.?ci/|(checks?|smoke|acceptance)/"
    r"|(run[-_]?)?(tests?|checks?|verify|validate|smoke|accept(ance)?|e2e|ci|selftest)([-_.][^/]*)?$"
    r"|[^/]*[-_](tests?|check|smoke)(\.\w+)?$)"
)
_JAVASCRIPT_FILE = re.compile(rf".*\.{usual_names.JAVASCRIPT}")


class Kind(Enum):
    CODE = auto()
    TEST = auto()
    HARNESS_PART = auto()  # code, but for a part that says how tests run
    INSEPARABLE = auto()  # both, in a way that cannot be split


class TestFiles:
    def __init__(self, check: Check, folder: str, protect: Sequence[str]) -> None:
        """`folder` is where the check starts, and where the patterns of `protect` do."""
        self._usage = usage = usage_of(check, folder)
        self._command = check if isinstance(check, str) else " ".join(check)
        self._protected = protected_by(protect, folder)
        self._inspected = any_of(usage.inspected)
        self._selected = any_of(usage.selected)
        self._selected_names = {name for selection in usage.selections for name in selection}
        names_cases = [any(map(usual_names.is_named_as_a_case, selection)) for selection in usage.selections]
        self._runs_only_what_it_selects = bool(names_cases) and all(names_cases)

    def kind_of(self, path: str, read: Read) -> Kind:
        if self._is_given_as_a_test(path):
            return Kind.TEST
        if self._is_only_inspected(path):
            return Kind.CODE
        if usual_names.is_surely_a_test(path):
            return Kind.TEST
        if harness.has_a_part(path):
            can_be_split = all(harness.can_be_split(path, content, self._usage) for content in read())
            return Kind.HARNESS_PART if can_be_split else Kind.INSEPARABLE
        if path in self._usage.scripts:
            return self._kind_of_script(path, read)
        if usual_names.may_be_a_test(path) and (self.names(path) or content_signs.has_cases(read())):
            return Kind.TEST
        if self._has_tests_inside(path, read):
            return Kind.INSEPARABLE
        is_in_a_selected_folder = _JAVASCRIPT_FILE.fullmatch(path) and self._selected.fullmatch(path)
        if (path in self._usage.selected or is_in_a_selected_folder) and content_signs.has_cases(contents := read()):
            return _test_unless_mixed(contents)
        return Kind.CODE

    def graft(self, path: str, code: bytes, tests: bytes) -> bytes:
        """For a HARNESS_PART: the file `code`, with the part that `tests` has. It is `code` if they are alike."""
        return harness.graft(path, code, tests, self._usage)

    def may_matter(self, path: str) -> bool:
        """By its name alone, whether it is a test or harness that this check may run."""
        if self._is_given_as_a_test(path):
            return True
        if self._is_only_inspected(path):
            return False
        if path in self._usage.scripts:
            return path not in self._usage.watched or _is_named_as_a_judge(path)
        if not (usual_names.is_surely_a_test(path) or usual_names.may_be_a_test(path)):
            return path in self._usage.selected or harness.has_a_part(path)
        if self._runs_only_what_it_selects and self.is_a_case(path):
            return self.names(path) or bool(self._selected.fullmatch(path))
        return True

    def names(self, path: str) -> bool:
        """Whether the command names this test file, and not merely a folder above it."""
        if path in self._usage.selected or path in self._usage.scripts:
            return True
        # A runner may look for it from a folder of its own, as with `discover -s tests -p test_x.py`.
        return name_of(path) in self._selected_names and self.is_a_case(path)

    def is_a_case(self, path: str) -> bool:
        """Whether it is a file of test cases, and not a helper, a fixture or harness."""
        return usual_names.is_named_as_a_case(path)

    def _is_given_as_a_test(self, path: str) -> bool:
        return path in self._usage.harness or bool(self._protected.fullmatch(path))

    def _is_only_inspected(self, path: str) -> bool:
        if self._usage.runs_tests or path in self._usage.scripts:
            return False
        return self._usage.only_inspects or bool(self._inspected.fullmatch(path))

    def _kind_of_script(self, path: str, read: Read) -> Kind:
        if _is_named_as_a_judge(path):
            return Kind.TEST
        if path in self._usage.watched:
            return Kind.CODE
        contents = read()
        if content_signs.has_cases(contents) or content_signs.judges(contents):
            return _test_unless_mixed(contents)
        return Kind.CODE

    def _has_tests_inside(self, path: str, read: Read) -> bool:
        if path.endswith(".rs"):
            return self._may_run_rust_tests() and content_signs.changes_rust_tests(read())
        if name_of(path) == "CMakeLists.txt" and re.search(r"\b(ctest|test)\b", self._command):
            signs = [b"add_test", b"ADD_TEST", b"_discover_tests"]
        elif path.endswith((".py", ".md", ".rst", ".txt")) and "doctest" in self._command:
            signs = [b">>> "]
        elif _JAVASCRIPT_FILE.fullmatch(path) and self._usage.runs_tests:
            signs = [b"import.meta.vitest"]
        else:
            return False
        return any(sign in content for content in read() for sign in signs)

    def _may_run_rust_tests(self) -> bool:
        if "cargo" not in self._command:  # a script or a task may start it
            return self._usage.runs_tests
        only_integration = re.search(r"--test[ =]", self._command) and not re.search(r"--(lib|doc|bin)", self._command)
        return bool(re.search(r"\b(t|test|nextest)\b", self._command)) and not only_integration


def _is_named_as_a_judge(path: str) -> bool:
    return bool(_JUDGE.search(path)) or usual_names.is_surely_a_test(path)


def _test_unless_mixed(contents: Sequence[bytes]) -> Kind:
    return Kind.INSEPARABLE if content_signs.has_code_of_its_own(contents) else Kind.TEST
