"""The usual names and places of tests. Paths are from the Git root, with forward slashes."""

import re

JAVASCRIPT = r"[cm]?[jt]sx?"
_CASE = re.compile(
    rf".+\.(test|spec|cy|e2e|e2e-spec|test-d)\.{JAVASCRIPT}"
    r"|.+_test\.(go|exs|dart)|.+_(test|spec)\.(rb|lua|cr)|.+\.(bats|t|feature|phpt)"
    r"|(test_.+|.+_(unit)?tests?)\.(c|cc|cpp|cxx|sh)|(.+_)?tests\.rs|.+_test\.rs"
    r"|.+(Tests?|IT)\.(java|kt|scala|groovy|cs|fs|php|swift)"
)
# Products have such files too, as in `commands/test.js` or `pkg/test_client.py`.
_LIKELY_CASE = re.compile(rf"(tests?|test[_-].+|.+[_-](tests?|spec))\.(py|rb|sh|c|cc|cpp|{JAVASCRIPT})")
_HARNESS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|\.rspec|phpunit\.xml(\.dist)?"
    r"|(jest|vitest|ava|karma|playwright|cypress|wdio)([.-][\w-]+)*[.-](conf|config|setup|workspace)(\.[\w-]+)+"
    rf"|(setupTests|setup-(tests|jest)|tests?[.-]setup)\.{JAVASCRIPT}|\.(mocharc|nycrc|c8rc|taprc)(\.\w+)?|mocha\.opts"
    r"|nextest\.toml|CTest\w*\.cmake|.+\.runsettings|.+\.(snap|snapshot|ambr|golden)|.+\.(approved|golden)\.\w+"
)
_FIXTURES = r"test[_-]?(data|fixtures|cases|files)|__(snapshots|mocks|fixtures|image_snapshots)__"
_PLACE = re.compile(
    rf"(?:^|/)(?:[Tt]ests|__tests?__|{_FIXTURES}|e2e|cypress|testsuite|(?:unit|integration|e2e|functional)[_-]?tests?"
    r"|[^/]+\.\w*Tests?|src/(?:test|\w+Test|testFixtures))/"
    r"|^(?:[Tt]est|testing|t|fixtures|goldens?|features/(?:steps|step_definitions|support))/"
)
_SINGULAR_PLACE = re.compile(r"(?:^|/)test/")
_SPEC_PLACE = re.compile(r"(?:^|/)(?<!src/)(?<!lib/)specs?/")
_SPEC_FILE = re.compile(rf"/(fixtures|support|data|cassettes)/|\.(rb|lua|cr|coffee|{JAVASCRIPT})$")
_HELPER = re.compile(r"helper|fixture|support|mock|fake|factories|data|cases")
_IN_FIXTURES = re.compile(rf"(?:^|/)(?:fixtures?|{_FIXTURES})/")
_FOLDER_OF_CASES = re.compile(rf"(?:^|/)(?:(?:__tests__|tests?)/[^/]+\.{JAVASCRIPT}|tests/[^/]+\.rs)$")
_NOT_A_CASE = re.compile(r"(^|[_.-])(helpers?|utils?|support|setup|common|base|fixtures?|mocks?)\.|^_")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def is_surely_a_test(path: str) -> bool:
    name = name_of(path)
    if "src/main/" in path and not _PLACE.search(path.partition("src/main/")[0]):
        return False
    return bool(_CASE.fullmatch(name) or _HARNESS.fullmatch(name)) or is_in_a_test_place(path)


def may_be_a_test(path: str) -> bool:
    """Its content decides."""
    return bool(_LIKELY_CASE.fullmatch(name_of(path)))


def is_in_a_test_place(path: str) -> bool:
    if _PLACE.search(path):
        return True
    if found := _SINGULAR_PLACE.search(path):
        # A Python package may ship tools for its users' tests, as django/test/ does.
        return not path.endswith(".py") or bool(_HELPER.search(path, found.end())) or may_be_a_test(path)
    # A specification, such as spec/openapi.yaml, is a product.
    return bool(_SPEC_PLACE.search(path) and _SPEC_FILE.search(path))


def is_named_as_a_case(path: str) -> bool:
    name = name_of(path)
    if _IN_FIXTURES.search(path) or _HARNESS.fullmatch(name):
        return False
    if _CASE.fullmatch(name):
        return True
    if name.endswith(".py") and may_be_a_test(path):
        return not re.fullmatch(r"test_(helpers?|support|base)\.py", name)
    return bool(may_be_a_test(path) or _FOLDER_OF_CASES.search(path)) and not _NOT_A_CASE.search(name)
