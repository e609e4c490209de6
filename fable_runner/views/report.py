"""A round and its run as one HTML page with no script and no outside resource."""

from collections import Counter
from collections.abc import Iterable
from html import escape

from fable_runner.history.showing import Shown
from fable_runner.run.state import Run, TaskState
from fable_runner.text import plain, some
from fable_runner.views import round_page
from fable_runner.views.run import clock, doubt_note, duration, tally
from fable_runner.views.timeline import Timeline, critical_path

_STYLE = """
:root{color-scheme:light dark;--ink:#1c2330;--dim:#667085;--line:#e2e6ec;--paper:#fff;--ok:#3d9a6b;--bad:#d64545;
--warn:#e0a030;--blue:#4a7fd6;--shade:#f1f3f6}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ef;--dim:#98a2b3;--line:#2c3442;--paper:#141922;--shade:#222a37}}
body{font:14px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1040px;margin:28px auto;
padding:0 20px}
h1{font-size:22px;margin:0}h1~h1{margin-top:44px}
h2{font-size:16px;margin:26px 0 6px}p{margin:4px 0;color:var(--dim)}
section{overflow-x:auto}svg{width:100%;min-width:760px;font-size:12px;fill:var(--ink)}
.grid{stroke:var(--line)}.tick{text-anchor:middle}.tick,.absent{fill:var(--dim)}.on-path{font-weight:700}
.link{fill:none;stroke:var(--dim);opacity:.45}.critical{stroke:var(--ink);stroke-width:1.6;opacity:1}
rect{fill:var(--dim)}rect.completed{fill:var(--ok)}rect.failed{fill:var(--bad)}rect.retried{fill:var(--warn)}
rect.running{fill:var(--blue)}
i{display:inline-block;width:10px;height:10px;border-radius:2px;margin:0 5px 0 14px;background:var(--dim)}
i:first-child{margin-left:0}i.path{background:none;border:2px solid var(--ink);width:7px;height:7px}
table{border-collapse:collapse;width:100%}th{color:var(--dim);font-weight:500}
th,td{text-align:left;padding:5px 14px 5px 0;border-bottom:1px solid var(--line);vertical-align:top;white-space:nowrap}
.wide{white-space:normal;min-width:9em;overflow-wrap:anywhere}.number{text-align:right;font-variant-numeric:tabular-nums}
.bar{height:8px;margin-top:7px;border-radius:2px;background:var(--blue)}.share{width:14%}
small{display:block;color:var(--bad)}
"""
_LEGEND = (
    '<i style="background:var(--ok)"></i>completed<i style="background:var(--warn)"></i>earlier attempt'
    '<i style="background:var(--bad)"></i>failed<i></i>unfinished<i class="path"></i>critical path. '
    "Lines join a card to those it waited for."
)
_COLUMN_KINDS = {
    "Title": "wide",
    "After": "wide",
    "Attempts": "number",
    "Time": "number",
    "Tokens": "number",
    "": "share",
}


def _text(value: object) -> str:
    return escape(plain(str(value)))


def render(shown: Shown | None, run: Run | None) -> str:
    names = [f"round {shown.record.number}" if shown else "", f"run {run.run_id}" if run else ""]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>fable-mode {_text(", ".join(filter(None, names)))}</title><style>{_STYLE}{round_page.STYLE}</style>
{round_page.round_html(shown) if shown else ""}{_run_html(run) if run else ""}</html>
"""


def _run_html(run: Run) -> str:
    now, path = clock(run), critical_path(run)
    path_time = duration(sum(run.tasks[name].seconds(now) for name in path))
    facts = f"{tally(run)} · {duration(now - run.started)} · {run.tokens:,} tokens"
    facts += f" · up to {run.most_at_work} at once"
    return f"""<h1>Run {_text(run.run_id)}: {_text(run.status)}</h1><p>{_text(facts)}</p><p>{_text(run.error or "")}</p>
<h2>Timeline</h2><p>{_LEGEND}</p><section>{Timeline(run, path).svg()}</section>
<p>Critical path, {path_time}: {_text(some(path, 400, " → "))}</p>
<h2>Tokens by model</h2>{_models(run)}
<h2>Tokens by card</h2>{_cards(run, now)}
"""


def _table(headers: list[str], rows: Iterable[list[str]]) -> str:
    """The cells are HTML already."""
    kinds = [_COLUMN_KINDS.get(header, "") for header in headers]

    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(
            f'<{tag} class="{kind}">{cell}</{tag}>' for kind, cell in zip(kinds, cells, strict=True)
        )

    return f"<section><table>{row('th', headers)}{''.join(row('td', cells) for cells in rows)}</table></section>"


def _tokens(number: int, most: int) -> list[str]:
    return [f"{number:,}", f'<div class="bar" style="width:{100 * number / max(most, 1):.1f}%"></div>']


def _models(run: Run) -> str:
    tokens: Counter[str] = Counter()
    for span in (span for task in run.tasks.values() for span in task.spans):
        tokens[span.model or "default"] += span.tokens
    return _table(["Model", "Tokens", ""], ([_text(name), *_tokens(n, run.tokens)] for name, n in tokens.most_common()))


def _remarks(task: TaskState) -> str:
    return "".join(f"<small>{_text(said)}</small>" for said in (task.error, doubt_note(task), *task.notes) if said)


def _cards(run: Run, now: float) -> str:
    most = max(task.tokens for task in run.tasks.values())
    rows = (
        [
            _text(name),
            _text(task.title) + _remarks(task),
            *map(_text, (some(list(task.depends_on), 60), task.status, task.model or "default", task.attempts)),
            duration(task.seconds(now)),
            *_tokens(task.tokens, most),
        ]
        for name, task in run.tasks.items()
    )
    return _table(["Card", "Title", "After", "State", "Model", "Attempts", "Time", "Tokens", ""], rows)
