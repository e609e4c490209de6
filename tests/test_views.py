import io
import os
import re
import unittest
from contextlib import redirect_stdout
from html.parser import HTMLParser
from unittest import mock

import support  # noqa: F401

from fable_runner.run.state import Run, Span, Status, TaskState
from fable_runner.views import live
from fable_runner.views.report import render
from fable_runner.views.timeline import critical_path

HOSTILE = '<script>alert(1)</script>"><img src=x>\x1b]0;t\x07'


def state(title, after, start, end, status=Status.COMPLETED):
    span = Span(1, title, start, end, tokens=7)
    return TaskState(
        title, "worker", after, title, status, attempts=1, error=title, tokens=7, spans=[span], notes=[title]
    )


def sample(more=0):
    tasks = {
        "a": state(HOSTILE, [], 0, 1),
        "b": state("b", [], 0, 5),
        "c": state("c", ["a", "b"], 5, None, Status.RUNNING),
    }
    tasks |= {f"p{n}": TaskState("等待" * 60, "worker", ["c"], "m") for n in range(more)}
    run = Run("r", tasks, started=0)
    run.updated, run.status = 9, Status.INTERRUPTED
    return run


def shown(display, columns="80", **env):
    with (
        redirect_stdout(io.StringIO()) as output,
        mock.patch.dict(os.environ, {"COLUMNS": columns, "LINES": "12", "NO_COLOR": "", **env}),
    ):
        display.refresh()
    return output.getvalue()


class Report(unittest.TestCase):
    def test_titles_stay_text_and_nothing_is_fetched(self):
        tags, texts, parser = [], [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *(name for name, _ in attributes)])
        parser.handle_data = texts.append
        parser.feed(render(None, sample(2)))
        self.assertEqual({"script", "img", "src", "href", "link"} & set(tags), set())
        self.assertEqual(tags.count("rect"), 3)
        self.assertIn("<script>alert(1)</script>", "".join(texts))

    def test_the_critical_path_is_the_longest_in_time(self):
        self.assertEqual(critical_path(sample()), ["b", "c"])


class Live(unittest.TestCase):
    def test_the_table_fits_and_carries_no_foreign_codes(self):
        for columns in (30, 80, 200):
            table = live.Table(sample(50))
            table.doing("c", "DOING" + HOSTILE)
            lines = shown(table, str(columns), NO_COLOR="1").splitlines()
            self.assertNotRegex("".join(lines), "[\x00-\x1f]")
            self.assertLess(max(len(line.encode("gbk")) for line in lines), columns)  # two bytes for two columns
            self.assertLess(len(lines), 12)
            self.assertRegex(lines[1], "^c +running")
        self.assertIn("DOING", lines[1])

    def test_it_is_coloured_and_redrawn_in_place(self):
        table = live.Table(sample())
        height = shown(table).count("\n")
        table.written_at = 0
        self.assertRegex(shown(table), re.escape(f"\r\x1b[{height}A\x1b[J\x1b[1mcard"))

    def test_a_pipe_gets_a_heartbeat(self):
        log = live.Log(sample())
        shown(log)
        self.assertEqual(shown(log), "")
        log.written_at -= 60
        self.assertIn("working on c", shown(log))


if __name__ == "__main__":
    unittest.main()
