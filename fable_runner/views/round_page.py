"""A round's part of the HTML report."""

from html import escape

from fable_runner.history.record import Entry
from fable_runner.history.showing import Shown
from fable_runner.proof.own_files import MOST_NAMES
from fable_runner.views import account
from fable_runner.views.account import Code, Phrase

STYLE = """
code{font:12.5px ui-monospace,monospace;white-space:pre-wrap;background:var(--shade);border-radius:3px;padding:1px 4px}
article,.remark{display:grid;grid-template-columns:180px minmax(0,1fr);gap:2px 12px;padding:9px 0;color:var(--ink);
border-top:1px solid var(--line);overflow-wrap:anywhere;margin:0}
h3{font-size:14px;margin:0}h3,dd,.remark span{unicode-bidi:isolate}
dl{display:contents}dt{color:var(--dim)}dd{margin:0}
b{font-weight:600}b:before{content:"";display:inline-block;width:9px;height:9px;border-radius:50%;margin-right:7px;
background:var(--dim)}b.verified:before{background:var(--ok)}b.doubted:before,b.removed:before{background:var(--bad)}
b.waived:before,b.blocked:before,b.stale:before,b.acceptance:before{background:var(--warn)}
@media(max-width:560px){article,.remark{grid-template-columns:112px minmax(0,1fr)}}
"""


def round_html(shown: Shown) -> str:
    record = shown.record
    suite = _line("suite", "SUITE", account.suite(record)) if record.suite else ""
    remarks = (
        "".join(_line(kind, kind.capitalize(), phrase) for kind, phrase in account.remarks(record))
        or f"<p>{account.NOTHING_TO_REMARK}</p>"
    )
    return f"""<h1>{escape(account.heading(record))}</h1><p>{escape(account.summary(shown))}</p>
<h2>Cards</h2>{"".join(map(_card, record.entries))}{suite}
<h2>For the reviewer</h2>{remarks}
"""


def _card(entry: Entry) -> str:
    facts = "".join(f"<dt>{name}</dt><dd>{_phrase(phrase)}</dd>" for name, phrase in account.facts(entry, MOST_NAMES))
    standing = f'<b class="{entry.standing}">{entry.standing.capitalize()}</b>'
    return f"<article>{standing}<h3>{escape(account.title(entry))}</h3><dl>{facts}</dl></article>\n"


def _line(kind: str, name: str, phrase: Phrase) -> str:
    return f'<p class="remark"><b class="{kind}">{name}</b><span>{_phrase(phrase)}</span></p>\n'


def _phrase(phrase: Phrase) -> str:
    return "".join(f"<code>{escape(each.text)}</code>" if isinstance(each, Code) else escape(each) for each in phrase)
