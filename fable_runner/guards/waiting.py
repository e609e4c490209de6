"""`WAITING: "words"`: the model says that the person did not ask for the round to be finished, and quotes them.

The model reads the message, so this works in any language. We check only that the words are the person's. The
message is kept as a checksum of each word, and only until its turn ends.
"""

import os
import re
import unicodedata
import zlib
from functools import cache
from typing import NamedTuple

from fable_runner.guards.event import Event
from fable_runner.system.memory import Memory, session_file
from fable_runner.text import clip, plain

MOST_SHOWN_BYTES = 200
_MARK = r"(?<![A-Za-z])WAITING[*_`]*[ \t]*[:：]"
_QUOTED = r"""["“„«「『'‘](.+)["”“»」』'’]"""
_WRAPPING = ' \t\r\n*_`"“”„«»「」『』'
# Latin, Greek and Cyrillic go by the word. Other scripts may have no spaces, so they go by the letter.
_WORD = r"[a-z0-9\u00c0-\u052f\u1e00-\u1fff]+|[^\x00-\x7f\s]"
_BETWEEN_MESSAGES = "\n"


class Waiting(NamedTuple):
    words: str
    are_theirs: bool


class Heard:
    """What the person has said in a session's present turn."""

    def __init__(self, event: Event) -> None:
        # By the session's folder, since the turn may be the one that arms the project.
        self._memory = Memory(os.getcwd())
        self._name = session_file(event.session_id, "heard")
        self._turn_id = event.turn_id
        stored = self._memory.load(self._name)
        self._stored = stored if stored.get("turn") == event.turn_id else {}

    @property
    def has_a_message(self) -> bool:
        return "checksums" in self._stored

    def add(self, message: str) -> None:
        """It may be typed while the model works, and then an earlier `WAITING` no longer stands."""
        earlier = self._stored.get("checksums", "")
        self._stored = {"turn": self._turn_id, "checksums": earlier + _BETWEEN_MESSAGES + checksums(message)}
        self._memory.save(self._name, self._stored)

    def waiting_in(self, answer: str) -> Waiting | None:
        """It stands for the rest of the turn, so that a hold for something else does not undo it."""
        waiting = read_waiting(answer, self._stored.get("checksums", ""))
        if waiting and waiting.are_theirs:
            self._memory.save(self._name, self._stored | {"accepted": waiting.words})
        elif accepted := self._stored.get("accepted"):
            return Waiting(accepted, are_theirs=True)
        return waiting

    def forget(self) -> None:
        self._memory.forget(self._name)


def checksums(text: str) -> str:
    """One character a word, whatever its case and the punctuation around it."""
    words = re.findall(_WORD, unicodedata.normalize("NFKC", text).casefold())
    return "".join(map(_checksum, words))


@cache
def _checksum(word: str) -> str:
    if unicodedata.category(word[0]).startswith(("P", "C")):
        return ""
    return chr(0x10000 + zlib.crc32(word.encode()) % 0x100000)


def read_waiting(answer: str, message: str) -> Waiting | None:
    """`message` is what `checksums` gave."""
    *before, rest = re.split(_MARK, answer)
    if not before:
        return None
    line = rest.strip(_WRAPPING).partition("\n")[0]
    quoted = re.findall(_QUOTED, rest.strip().partition("\n")[0])
    for words in (rest, line, *quoted):
        if _is_in(message, words):
            return Waiting(_shown(words), are_theirs=True)
    return Waiting(_shown(line), are_theirs=False)


def _is_in(message: str, words: str) -> bool:
    """A quotation may leave words out."""
    parts = list(filter(None, map(checksums, re.split(r"\.\.\.|…", words))))
    return bool(parts) and all(part in message for part in parts)


def _shown(words: str) -> str:
    return clip(plain(words.strip(_WRAPPING)), MOST_SHOWN_BYTES)
