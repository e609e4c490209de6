"""The project's files in the mixtures that trials need: old code with new tests, and new code with old tests."""

import os
from collections.abc import Iterator, Sequence

from fable_runner.proof.comparison import Contents
from fable_runner.proof.file_kinds import Kind, TestFiles
from fable_runner.system.git import Git
from fable_runner.system.trees import tree_with

_ABSENT = ""


class Mixer:
    """`tree` has the files as they are `now`. `saved` are folders with contents that the store may lack."""

    def __init__(self, git: Git, tree: str, now: Contents, tests: TestFiles, saved: Sequence[str]) -> None:
        self._git = git
        self._tree = tree
        self._now = now
        self._tests = tests
        self._saved = saved
        self._trees: dict[frozenset[tuple[str, str]], str] = {}
        self._at_hand: set[str] = set()  # hashes that the store is known to have

    def lost(self, before: Contents) -> list[str]:
        """The paths whose old content cannot be had, as in a submodule or a very large file. It fetches the others."""
        hashes = {path: content.split()[-1] for path, content in before.items() if content}
        for file in self._saved_files(self._lacking(set(hashes.values()))):
            self._git("hash-object", "-w", "--no-filters", "--", file)
        lacking = self._lacking(set(hashes.values()))
        return [path for path, name in hashes.items() if name in lacking]

    def _saved_files(self, hashes: set[str]) -> Iterator[str]:
        files = (os.path.join(folder, name) for folder in self._saved for name in hashes if name.isalnum())
        return filter(os.path.isfile, files)

    def _lacking(self, hashes: set[str]) -> set[str]:
        hashes = hashes - self._at_hand
        asked = "".join(f"{name}\n" for name in hashes).encode()
        answers = self._git("cat-file", "--batch-check=%(objectname) %(objecttype)", data=asked) if hashes else b""
        self._at_hand |= {line.split()[0] for line in answers.decode().splitlines() if line.endswith(" blob")}
        return hashes - self._at_hand

    def kind_of(self, path: str, old: str) -> Kind:
        versions = (old, self._now.get(path, _ABSENT))
        kind = self._tests.kind_of(path, lambda: [self._read(each) for each in versions if each])
        # A manifest that came or went has no two parts to exchange.
        return Kind.CODE if kind is Kind.HARNESS_PART and not all(versions) else kind

    def old_code(self, before: Contents) -> dict[str, str]:
        """What to change so that the code is as it was, and the tests are as they are now."""
        changes = {}
        for path, old in before.items():
            match self.kind_of(path, old):
                case Kind.CODE | Kind.INSEPARABLE:
                    changes[path] = old
                case Kind.HARNESS_PART:
                    changes[path] = self._grafted(path, code=old, tests=self._now[path])
        return self._differing(changes)

    def old_tests(self, before: Contents) -> dict[str, str]:
        """What to change so that the tests are as they were, and the code is as it is now."""
        changes = {}
        for path, old in before.items():
            match self.kind_of(path, old):
                case Kind.TEST:
                    changes[path] = old
                case Kind.HARNESS_PART:
                    changes[path] = self._grafted(path, code=self._now[path], tests=old)
        return self._differing(changes)

    def tree_with(self, changes: Contents) -> str:
        key = frozenset(changes.items())
        if key not in self._trees:
            contents = {path: content.encode() for path, content in changes.items()}
            self._trees[key] = tree_with(self._git, self._tree, contents)
        return self._trees[key]

    def _differing(self, changes: Contents) -> dict[str, str]:
        return {path: content for path, content in changes.items() if content != self._now.get(path, _ABSENT)}

    def _grafted(self, path: str, code: str, tests: str) -> str:
        data = self._tests.graft(path, self._read(code), self._read(tests))
        name = self._git("hash-object", "-w", "--no-filters", "--stdin", data=data).decode().strip()
        return f"{code.split()[0]} {name}"

    def _read(self, content: str) -> bytes:
        """Nothing for a submodule."""
        return self._git("cat-file", "blob", content.split()[1], allow=128)
