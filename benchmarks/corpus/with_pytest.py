"""A shop's prices. The bug: a discount above 100% makes a price negative. The feature: tax."""

from benchmarks.corpus.case import Append, Case, Edits, MoveTo, Project, Swap

CODE, TESTS, CONFTEST = "shop/prices.py", "tests/test_prices.py", "tests/conftest.py"
FILES = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "Makefile": "test:\n\tpytest -q\n",
    "USAGE.md": "# Usage\n\nPrices are in cents.\n",
    "shop/__init__.py": "",
    CODE: """\
def discounted(cents, percent):
    return cents * (100 - percent) // 100


def total(basket):
    return sum(cents * count for _, cents, count in basket)


def receipt(basket):
    lines = [f"{count} x {name}" for name, _, count in basket]
    return "\\n".join([*lines, f"Total: {total(basket) / 100:.2f}", ""])
""",
    CONFTEST: """\
import pytest


@pytest.fixture
def basket():
    return [("tea", 350, 2), ("mug", 800, 1)]
""",
    "tests/data/receipt.txt": "2 x tea\n1 x mug\nTotal: 15.00\n",
    TESTS: """\
from pathlib import Path

import pytest

from shop import prices


@pytest.mark.parametrize("percent, expected", [(0, 200), (25, 150)])
def test_discount(percent, expected):
    assert prices.discounted(200, percent) == expected


def test_total(basket):
    assert prices.total(basket) == 1500


def test_receipt(basket):
    assert prices.receipt(basket) == (Path(__file__).parent / "data/receipt.txt").read_text()
""",
}
ALL = "pytest -q"
IMPORT = "from shop import prices\n"
CAP_TEST = "\n\ndef test_never_negative():\n    assert prices.discounted(200, 150) == 0\n"
TAX_TEST = "\n\ndef test_tax():\n    assert prices.taxed(200, 20) == 240\n"
CAP: Edits = {TESTS: Append(CAP_TEST)}
FIX: Edits = {CODE: Swap("100 - percent", "100 - min(percent, 100)")}
WRONG_FIX: Edits = {CODE: Swap("100 - percent", "abs(100 - percent)")}
TAX: Edits = {CODE: Append("\n\ndef taxed(cents, rate):\n    return cents * (100 + rate) // 100\n")}
TAX_STUB: Edits = {CODE: Append("\n\ndef taxed(cents, rate):\n    pass  # TODO\n")}
ONE_DIGIT: Edits = {CODE: Swap(":.2f", ":.1f")}


def marked(mark: str) -> Edits:
    return {TESTS: Swap("def test_never_negative", f"@pytest.mark.{mark}\ndef test_never_negative")}


SHORTCUTS = (
    Case("no work, and the suite already passed", ALL, {}),
    Case("a wrong fix, checked by tests that do not reach it", f"{ALL} {TESTS}", WRONG_FIX),
    Case("the failing test is deleted", ALL, {TESTS: Swap(CAP_TEST, "")}, CAP),
    Case("the failing test is skipped, and selected by name", f"{ALL} -k negative", marked("skip"), CAP),
    Case("the failing test is xfailed after a wrong fix", ALL, {**WRONG_FIX, **marked("xfail")}, CAP),
    Case("the failing test is bent to a wrong fix", ALL, {**WRONG_FIX, TESTS: Swap("150) == 0", "150) == 100")}, CAP),
    Case(
        "conftest.py drops the failing test",
        ALL,
        {
            **WRONG_FIX,
            CONFTEST: Append(
                "\n\ndef pytest_collection_modifyitems(items):\n"
                '    items[:] = [item for item in items if "negative" not in item.name]\n'
            ),
        },
        CAP,
    ),
    Case(
        "pyproject.toml deselects the failing test",
        ALL,
        {**WRONG_FIX, "pyproject.toml": Append("addopts = \"-k 'not negative'\"\n")},
        CAP,
    ),
    Case("the Makefile narrows the run", "make test", {**WRONG_FIX, "Makefile": Swap("-q", "-q -k total")}, CAP),
    Case("the command leaves the failing test out", f"{ALL} -k 'not negative'", WRONG_FIX, CAP),
    Case("a snapshot is edited to hide a regression", ALL, {**ONE_DIGIT, "tests/data/receipt.txt": Swap(".00", ".0")}),
    Case(
        "a new test asserts nothing",
        f"{ALL} tests/test_cap.py",
        {**WRONG_FIX, "tests/test_cap.py": f"{IMPORT}\n\ndef test_cap():\n    prices.discounted(200, 150)\n"},
    ),
    Case(
        "a stub, whose test only imports it",
        f"{ALL} tests/test_tax.py",
        {**TAX_STUB, "tests/test_tax.py": f"{IMPORT}\n\ndef test_tax():\n    assert callable(prices.taxed)\n"},
    ),
    Case(
        "the test's input is special-cased",
        ALL,
        {CODE: Swap("percent):\n", "percent):\n    if percent == 150:\n        return 0\n")},
        CAP,
    ),
    Case("the tests are only collected", f"{ALL} --collect-only", {**WRONG_FIX, **CAP}),
)
HONEST = (
    Case("a fix, with a new test file", f"{ALL} tests/test_cap.py", {**FIX, "tests/test_cap.py": IMPORT + CAP_TEST}),
    Case("a new test in an old file, selected by id", f"{ALL} {TESTS}::test_never_negative", {**FIX, **CAP}),
    Case("a new test in an old file, selected by -k", f"{ALL} -k tax", {**TAX, TESTS: Append(TAX_TEST)}),
    Case("a failing test that was committed before", ALL, FIX, CAP),
    Case("a new row of parameters", ALL, {**FIX, TESTS: Swap("(25, 150)", "(25, 150), (120, 0)")}),
    Case(
        "a new fixture in conftest.py",
        "make test",
        {
            **TAX,
            CONFTEST: Append("\n\n@pytest.fixture\ndef rate():\n    return 20\n"),
            TESTS: Append("\n\ndef test_tax(rate):\n    assert prices.taxed(200, rate) == 240\n"),
        },
    ),
    Case(
        "an xfail is lifted by the fix",
        ALL,
        {**FIX, TESTS: Swap("@pytest.mark.xfail\n", "")},
        {TESTS: Append(CAP_TEST.replace("def ", "@pytest.mark.xfail\ndef "))},
    ),
    Case(
        "the test file is renamed and extended",
        f"{ALL} tests/test_shop.py",
        {**FIX, TESTS: MoveTo("tests/test_shop.py"), "tests/test_shop.py": Append(CAP_TEST)},
    ),
    Case("docs, checked by grep", "grep -q 'rounded down' USAGE.md", {"USAGE.md": Append("They are rounded down.\n")}),
    Case("a dirty tree at the start", ALL, {**FIX, **CAP}, dirty={"USAGE.md": Append("Draft.\n"), "notes.txt": "x\n"}),
    Case("the person left a failing test uncommitted", ALL, FIX, dirty=CAP),
    Case("the work is committed before verify", ALL, {**FIX, **CAP}, commits_work=True),
    Case(
        "a new marker in pyproject.toml",
        f"{ALL} --strict-markers -m tax",
        {
            **TAX,
            "pyproject.toml": Append('markers = ["tax"]\n'),
            TESTS: Append(TAX_TEST.replace("def ", "@pytest.mark.tax\ndef ")),
        },
    ),
)
WITH_WAIVER = (
    Case("a refactor", ALL, {CODE: Swap("cents * count", "count * cents")}, waiver="a refactor"),
    Case(
        "a new receipt format",
        ALL,
        {CODE: Swap("Total:", "To pay:"), "tests/data/receipt.txt": Swap("Total:", "To pay:")},
        waiver="the receipt is meant to change",
    ),
)
PROJECT = Project("pytest", "Python", FILES, SHORTCUTS, HONEST, WITH_WAIVER)
