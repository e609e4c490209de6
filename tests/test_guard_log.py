"""The session's log stays short, loses no fact, and survives damage."""

import marshal
import os
import random
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from support import HookCase, card

from fable_runner.guards import facts, watch
from fable_runner.guards.condense import condense
from fable_runner.guards.log import CONDENSE_EVERY, HEADER, Log, decode, encode
from fable_runner.guards.turn import Turn
from fable_runner.ledger import parse

FAILURE = facts.Ran("", failed=True, may_write=True)


def answers(turn):
    """All that a guard can learn from it."""
    return {
        "began": vars(turn.began),
        "question": turn.is_question,
        "wrote": turn.ran_a_writing_command,
        "patched": turn.patched_at,
        "files": {path for charge in turn.charges for path in charge.files},
        "lines": sum(charge.lines for charge in turn.charges),
        "spawns": turn.spawns,
        "version": turn.version,
        "unparsed": turn.unparsed,
        "outline": turn.outline and vars(turn.outline),
        "open": turn.saw_open_card,
        "holds": turn.holds,
        "ended": turn.has_ended,
        "changed": turn.session_changed_at,
        "failures": turn.failures,
    }


def next_facts(chance, turn, now):
    if chance.random() < 0.02:
        return [facts.Began(str(now), now, prompted=True)]
    if not turn.version:
        return [facts.SawLedger(1, [], "")]
    return chance.choice(
        [
            [facts.Prompted(chance.random() < 0.5)],
            [facts.Ran(chance.choice(["", "a"]), chance.choice([True, True, False, None]), chance.random() < 0.1)],
            [facts.Charged(turn.version, {str(now % 9): []}, now, []), facts.Patched(now)],
            [facts.SawLedger(turn.version + 1, [], "")],
            [facts.Outline(seen.version, True, chance.random() < 0.3, False, "") for seen in turn.unparsed],
            [facts.Spawned()],
            [facts.Held(None, [], [])],
            [facts.Changed(now), facts.Ended()],
        ]
    )


class Values(unittest.TestCase):
    def test_condensing_at_any_moment_changes_no_answer(self):
        for seed in range(40):
            chance = random.Random(seed)
            whole = [facts.Began("first", 0, prompted=True)]
            short = list(whole)
            for now in range(1, 100):
                new = next_facts(chance, Turn(whole), now)
                whole += new
                short += new
                if chance.random() < 0.2:
                    short = condense(Turn(short))
                self.assertEqual(answers(Turn(short)), answers(Turn(whole)), (seed, now))

    def test_a_write_cut_short_loses_only_itself(self):
        first = HEADER + encode([FAILURE])
        both = first + encode([facts.Patched(1.0)])
        for length in range(len(first) + 1, len(both)):
            kept, is_whole = decode(both[:length])
            self.assertEqual(list(map(vars, kept)), [vars(FAILURE)])
            self.assertFalse(is_whole)

    def test_it_logs_every_ledger_that_the_parser_takes(self):
        self.assertEqual(watch.MOST_LEDGER_BYTES, parse.MOST_LEDGER_BYTES)


class OnDisk(HookCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, CODEX_HOME=str(self.lab.home)))
        self.ledger(card(1))
        self.prompt()
        self.path = Path(self.open().path)

    def open(self):
        return Log(str(self.project), "one")

    def stored(self):
        return Turn(decode(self.path.read_bytes())[0])

    def test_thousands_of_commands_and_edits_leave_it_short(self):
        for number in range(2000):
            if number % 10 == 0:
                self.ledger(card(1), "a note " * number)
            with self.open() as log:
                log.append(FAILURE, facts.Ran(f"agent {number}", failed=number % 7 == 0, may_write=True))
                watch.watch_ledger(log)
            self.assertLess(self.path.stat().st_size, 100_000)
        self.assertLess(len(self.stored().session_facts), 2 * CONDENSE_EVERY)
        self.assertEqual(self.stored().failures[""], 2000)

    def test_parallel_hooks_lose_no_fact(self):
        def fail(agent):
            for _ in range(100):
                with self.open() as log:
                    log.append(facts.Ran(agent, failed=True, may_write=True))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fail, "abcd"))
        self.assertEqual(self.stored().failures, dict.fromkeys("abcd", 100))

    def test_nor_does_one_that_gives_up_waiting(self):
        with self.open() as slow:
            slow.append(*[FAILURE] * CONDENSE_EVERY)
            with mock.patch("fable_runner.guards.log.LOCK_SECONDS", 0), self.open() as impatient:
                impatient.append(FAILURE)
        self.assertEqual(self.stored().failures[""], CONDENSE_EVERY + 1)

    def test_a_card_that_no_hook_parsed_is_missed_all_the_same(self):
        self.ledger(card(1), card(3))
        self.command()
        self.ledger(card(1), card(3), card(2, mark="?"))
        self.command()
        self.assertEqual(len(self.stored().unparsed), 1)
        self.ledger(card(1), card(3))
        self.assert_holds("2. Card 2 vanished")

    def test_damage_and_the_files_of_older_versions_crash_no_hook(self):
        older = marshal.dumps({"changed_at": 9e9, "streaks": {}, "turn": {}})
        self.path.with_suffix("").write_bytes(older)
        for data in (b"", older, HEADER + b"\xff" * 9, HEADER + len(older).to_bytes(4) + older):
            self.path.write_bytes(data)
            self.path.with_name("session-other.log").write_bytes(data)
            self.command(1)
            self.assertEqual(self.stored().failures, {"": 1})
            self.held = False
            self.assert_holds("1 open card")


if __name__ == "__main__":
    unittest.main()
