"""Counts the tests in a check's output as it streams by. Only a known runner's whole summary line says "none"."""

import re
from collections.abc import Callable
from functools import cache

_LONGEST_LINE = 400  # of a longer one, only the end is read
# A line without any of these means nothing, and looking for them is far quicker than matching each line.
_HINTS = (
    *(b"pass", b"Pass", b"PASS", b"OK", b"ok", b"%]", b"kipped", b"SKIP", b"No ", b"no ", b"Ran ", b"Tests", b"FAIL"),
    *(b"fail", b"rror", b"ERROR", b"selected", b"warning", b"example", b"ns/op", b"not find", b"NO TESTS"),
)
_COLOUR = rb"\x1b\[[0-9;?]{0,40}[A-Za-z]"
# That of Maven, pnpm -r, turbo or docker compose.
_PREFIX = r"(?!Test Suites:|test result:|Tests run:)(?:\[[\w@/.-]+\]|\S++ [\w:-]+:|[^\s:]++:[\w:-]+:|\S++ +\|)\s+"
_COUNTS = r"\d+ [a-z]+(?: [a-z]+)?(?:(?:, | \| )\d+ [a-z]+(?: [a-z]+)?)*"
_PYTEST_COUNT = r"\d+ (?:subtests )?(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun)"
_GO_JSON = r'\{"Time":.*"Output":"'

Found = re.Match[str]


class Tally:
    """A sink for a check's output. `finish` must follow the last chunk."""

    def __init__(self, command: str) -> None:
        self.summary = ""  # one that shows no passing test
        self._command = command
        self._open_line = b""
        self._text = b""  # the lines being read, after the end of those before them
        self._line_start = 0
        self._passed: int | None = None
        self._is_uncounted = False  # some passed that are not in the count
        self._some_ran = False
        self._some_failed = False
        self._some_skipped = False
        self._selects_what_is_missing = False
        self._summary_is_vague = True
        self._go_lists_tests = False
        self._unittest_ran: int | None = None
        self._unittest_progress = b""
        self._unloaded_name = ""
        self._missing_names = 0

    @property
    def passed(self) -> int | None:
        return None if self._is_uncounted or (self._some_ran and not self._passed) else self._passed

    @property
    def shows_no_test(self) -> bool:
        return bool(self.summary) and not (self._passed or self._some_ran or self._some_failed)

    @property
    def found_none(self) -> bool:
        """There was no test to run, as against tests that were skipped."""
        # These runners count what a filter leaves out as skipped.
        has_a_filter = re.search(r" (-t|--testNamePattern|--test-name-pattern)\b", self._command)
        return self.shows_no_test and (not self._some_skipped or bool(has_a_filter))

    @property
    def failed_to_find(self) -> bool:
        """The runner complained of what it was to select, and of nothing else."""
        return self._selects_what_is_missing and not self._some_failed

    def __call__(self, chunk: bytes) -> None:
        lines, line_end, rest = (self._open_line + chunk).rpartition(b"\n")
        self._open_line = rest[-4 * _LONGEST_LINE :]  # with room for colour codes
        if line_end:
            self._read(lines)

    def finish(self) -> None:
        self(b"\n")

    def _read(self, lines: bytes) -> None:
        if b"\x1b" in lines:
            lines = re.sub(_COLOUR, b"", lines)
        earlier = self._text[-_LONGEST_LINE:]
        self._text = text = earlier + (lines + b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        ends = set()
        for hint in _HINTS:
            end = len(earlier)
            while (place := text.find(hint, end)) >= 0:
                end = text.index(b"\n", place)
                ends.add(end)
        for end in sorted(ends):
            self._line_start = max(text.rfind(b"\n", 0, end) + 1, end - _LONGEST_LINE)
            self._read_line(text[self._line_start : end].decode(errors="replace").strip())

    def _read_line(self, line: str) -> None:
        prefix = re.match(_PREFIX, line)
        for text in (line[prefix.end() :], line) if prefix else (line,):
            if rule := _any_rule().fullmatch(text):
                pattern, note = _RULES[int(str(rule.lastgroup).removeprefix("rule"))]
                note(self, re.fullmatch(pattern, text) or rule)
                return

    def _count(self, found: Found, passed: int, failed: int = 0, skipped: int = 0, is_vague: bool = False) -> None:
        self._passed = (self._passed or 0) + passed
        self._some_failed |= failed > 0
        self._some_skipped |= skipped > 0
        if not passed and self._summary_is_vague:
            self.summary = " ".join(found[0].strip("= ").split())
            self._summary_is_vague = is_vague

    def _counts(self, found: Found) -> None:
        """A summary such as "1 passed, 2 skipped"."""
        counts = {word: int(number) for number, word in re.findall(r"(\d+) ([a-z]+)", found[0])}
        failed = sum(counts.get(word, 0) for word in ("failed", "error", "errors"))
        skipped = sum(counts.get(word, 0) for word in ("skipped", "ignored", "todo"))
        self._some_ran |= any(counts.get(word) for word in ("xfailed", "xpassed", "measured", "subtests", "expected"))
        self._count(found, counts.get("passed", 0) + counts.get("passing", 0), failed, skipped)

    def _pytest(self, found: Found) -> None:
        self._counts(found)
        self._selects_what_is_missing |= not re.search("passed|failed|skipped", found[0])

    def _named_counts(self, found: Found) -> None:
        """A summary whose pattern names its numbers."""
        counts = {name: int(number or 0) for name, number in found.groupdict().items()}
        failed = counts.get("failed", 0) + counts.get("errors", 0)
        skipped = counts.get("skipped", 0)
        passed = counts.get("passed", counts.get("total", 0) - failed - skipped)
        self._count(found, max(passed, 0), failed, skipped)

    def _one_passed(self, found: Found) -> None:
        self._count(found, 1)

    def _ran(self, _: Found) -> None:
        self._some_ran = True

    def _failed(self, _: Found) -> None:
        self._some_failed = True

    def _skipped(self, _: Found) -> None:
        self._some_skipped = True

    def _only_skipped(self, found: Found) -> None:
        self._count(found, 0, skipped=1, is_vague=True)

    def _empty(self, found: Found) -> None:
        self._count(found, 0, is_vague=True)

    def _missing(self, found: Found) -> None:
        self._selects_what_is_missing = True
        self._count(found, 0)

    def _nothing(self, _: Found) -> None:
        """For a line that a later rule would misread."""

    def _maven_empty(self, found: Found) -> None:
        if re.search(r"\b(test|verify)\b", self._command):  # a mere build says so too
            self._count(found, 0, skipped="skipped" in found[0])

    def _go_test(self, found: Found) -> None:
        self._go_lists_tests = True
        self._count(found, int(found[1] == "PASS"), skipped=found[1] == "SKIP")

    def _go_package(self, found: Found) -> None:
        if "[no tests to run]" in found[0]:
            self._count(found, 0)
        elif not self._go_lists_tests:
            self._is_uncounted = self._some_ran = True
        self._go_lists_tests = False

    def _go_event(self, found: Found) -> None:
        """Packages are interleaved here, but every test is listed."""
        output = found[1].replace("\\t", "\t")
        if not output.startswith(" "):
            self._go_lists_tests = True
            self._read_line(output)

    def _unittest_total(self, found: Found) -> None:
        self._unittest_ran = int(found[1])
        self._unittest_progress = self._text[max(self._line_start - _LONGEST_LINE, 0) : self._line_start]

    def _unittest_verdict(self, found: Found) -> None:
        ran, self._unittest_ran = self._unittest_ran, None
        if ran is None:
            return
        counts = {word: int(number) for word, number in re.findall(r"(\w[a-z ]*)=(\d+)", found[0])}
        skipped = counts.get("skipped", 0)
        expected = counts.get("expected failures", 0)
        broken = counts.get("failures", 0) + counts.get("errors", 0) + counts.get("unexpected successes", 0)
        # A skipped class or subtest counts as skipped but not as run, so the numbers alone can hide a pass.
        shows_a_dot = re.search(rb"(?m)(^|: )s*\.[.s]*\n.*-{70}\n\Z", self._unittest_progress)
        self._some_ran |= bool(expected or (ran and shows_a_dot) or 0 < ran < skipped)
        self._selects_what_is_missing |= self._missing_names > 0 or (found[0] == "NO TESTS RAN" and not skipped)
        is_first = self._summary_is_vague
        self._count(found, max(ran - skipped - expected - broken, 0), broken - self._missing_names, skipped)
        self._missing_names = 0
        if is_first and not self._summary_is_vague:
            self.summary = f"Ran {ran} test{'s' * (ran != 1)}, {found[0]}"

    def _unittest_unloaded(self, found: Found) -> None:
        self._unloaded_name = found[1]

    def _unittest_reason(self, found: Found) -> None:
        """The name that could not be loaded is either one in the command, or one that a test imports."""
        name = ".".join(filter(None, found.groups()))
        words = re.sub(r"[/\\]", ".", self._command)
        is_in_the_command = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words)
        if is_in_the_command and name.rpartition(".")[2] == self._unloaded_name:
            self._missing_names += 1
        self._unloaded_name = ""


# The first that matches a whole line wins.
_RULES: tuple[tuple[str, Callable[[Tally, Found], None]], ...] = (
    # pytest; with -qq it prints only its progress
    (
        rf"(?:=+ )?(?:no tests ran|{_PYTEST_COUNT}(?:, {_PYTEST_COUNT})*) in \d[\d.]*s(?: \(.*\))?(?: =+)?",
        Tally._pytest,
    ),
    (r"s+ +\[100%\]", Tally._only_skipped),
    (r"(?:\S+ )?[sFE]*[.xX][.sxXFE]* +\[ *\d+%\]", Tally._ran),
    (r"ERROR: (?:file or directory )?not found: .*", Tally._missing),
    (r"(?:ERROR|FAILED) \S+\.py\b.*", Tally._failed),
    # unittest
    (r"Ran (\d+) tests? in \d[\d.]*s", Tally._unittest_total),
    (r"(?:OK|FAILED|NO TESTS RAN)(?: \([a-z]+[ =].*\))?", Tally._unittest_verdict),
    (r".* \.\.\. ok", Tally._ran),
    (r"ERROR: (\w+) \(unittest\.loader\._FailedTest\b.*", Tally._unittest_unloaded),
    (r"ModuleNotFoundError: No module named '([\w.]+)'.*", Tally._unittest_reason),
    (r"AttributeError: (?:module|type object) '([\w.]+)' has no attribute '(\w+)'.*", Tally._unittest_reason),
    (r"ImportError: Start directory is not importable: .*", Tally._missing),
    # jest, vitest and mocha
    (r"(?:Test Suites:|Test Files) +\d+ failed.*|\d+ failing", Tally._failed),
    (r"(?:Test Suites:|Test Files|Snapshots:?) .*", Tally._nothing),
    (rf"Tests: +(?:{_COUNTS}, )?\d+ total|Tests +{_COUNTS} \(\d+\)|Tests +no tests", Tally._counts),
    (r"\d+ passing \(\d+m?[smh]\)", Tally._counts),
    (r"No (?:tests|test files) found, exiting with code \d|Error: No test files found.*", Tally._missing),
    (r"No tests found related to files changed since .*", Tally._empty),
    # node --test
    (r"[#ℹ] pass (?P<passed>\d+)", Tally._named_counts),
    (r"[#ℹ] fail [1-9]\d*", Tally._failed),
    (r"[#ℹ] skipped [1-9]\d*", Tally._skipped),
    (r"Could not find '.*'", Tally._missing),
    # Go
    (rf'{_GO_JSON}(.*)\\n".*', Tally._go_event),
    (r".*--- (PASS|SKIP): [^\s/]+ \(\d[\d.]*s\)", Tally._go_test),
    (r"ok\s+\S+\s+(?:\d[\d.]*s|\(cached\))(?:\s.*)?", Tally._go_package),
    (r"\?\s+\S+\s+\[no test files\]", Tally._empty),
    (r"FAIL\s.*|--- FAIL: .*", Tally._failed),
    (r".*\d ns/op.*", Tally._ran),
    # Cargo
    (r"test result: \w+\. \d+ passed; \d+ failed; .*", Tally._counts),
    (r"error: no test target (?:named|matches) .*", Tally._missing),
    # CTest, whose summary counts a skipped test as passed
    (r"\d+/\d+ Test +#\d+: .* Passed +\d[\d.]* sec", Tally._one_passed),
    (r"\d+/\d+ Test +#\d+: .*\*\*\*Skipped .*", Tally._only_skipped),
    (r"\d+% tests passed, [1-9]\d* tests failed .*", Tally._failed),
    (r"No tests were found!!!", Tally._missing),
    # Maven, where a line with a time is for one class
    (
        r"Tests run: (?P<total>\d+), Failures: (?P<failed>\d+), Errors: (?P<errors>\d+), Skipped: (?P<skipped>\d+)"
        r"(?:, Flakes: \d+)?",
        Tally._named_counts,
    ),
    (r"No tests to run\.|Tests are skipped\.", Tally._maven_empty),
    (r"Failed to execute goal .* No tests (?:matching pattern|were executed).*", Tally._missing),
    # dotnet
    (
        r"\w+! +- Failed: +(?P<failed>\d+), Passed: +(?P<passed>\d+), Skipped: +(?P<skipped>\d+), .*",
        Tally._named_counts,
    ),
    (r"No test (?:matches the given testcase filter|is available in) .*", Tally._missing),
    # RSpec
    (r"(?P<total>\d+) examples?, (?P<failed>\d+) failures?(?:, (?P<skipped>\d+) pending)?", Tally._named_counts),
    # Any other runner
    (r".*(?<![\w.])[1-9]\d* (?:tests? |specs? )?pass(?:ed|ing)?\b.*|.*\b[Pp]assed: +[1-9].*", Tally._ran),
    (r"All tests (?:passed|successful).*|OK \([1-9]\d* tests?\b.*|\[ +PASSED +\] [1-9].*", Tally._ran),
)


@cache
def _any_rule() -> re.Pattern[str]:
    """Compiled when first needed, as most commands never read a test's output."""
    known = [re.sub(r"\(\?P<\w+>", "(", pattern) for pattern, _ in _RULES]
    return re.compile("|".join(f"(?P<rule{index}>{pattern})" for index, pattern in enumerate(known)))
