"""Arguments, lazy dispatch, and the one error boundary."""

import argparse
import errno
import importlib
import sys
from collections.abc import Callable

from fable_runner import __version__
from fable_runner.errors import FableError
from fable_runner.views import console
lazy from fable_runner.codex import sandbox

Parser = argparse.ArgumentParser
# Our own files may be replaced or removed while one of these is at work, so it imports them at its start.
_LOAD_AT_ONCE = ("install", "run", "resume")


def _whole_number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.replace(",", "").replace("_", "")
        if not digits.isdecimal() or len(digits) > 18 or not 1 <= int(digits) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from 1 to {most:,}")
        return int(digits)

    return parse


def _flags(parser: Parser, **helps: str) -> None:
    for name, text in helps.items():
        parser.add_argument("--" + name.replace("_", "-"), action="store_true", help=text)


def _run_id(parser: Parser) -> None:
    parser.add_argument("--run-id", metavar="ID", help="default: the latest run")


def _runner_options(parser: Parser) -> None:
    _flags(parser, wait="at a usage limit, sleep until it resets and go on")
    parser.add_argument("--jobs", type=_whole_number(256), metavar="N", help="cards at once (default: by TIER)")
    parser.add_argument("--max-tokens", type=_whole_number(10**15), metavar="N", help="start no card past N tokens")
    parser.add_argument(
        "--setup", metavar="COMMAND", help="with --isolate: prepares each worktree, with the network on"
    )
    _flags(
        parser,
        unsandboxed_acceptance="run acceptance commands with your own rights",
        keep_logs="keep events, stderr and acceptance output in the run's folder",
    )


def _install(parser: Parser) -> None:
    _flags(
        parser,
        uninstall="remove the hooks and the strict profile",
        dry_run="show the changes and write nothing",
        trust="record trust for our hooks, for headless use (needs codex)",
        with_strict_runner="also write the profile for `codex -p fable-strict`",
    )


def _init(parser: Parser) -> None:
    _flags(parser, restore="bring back a ledger that was deleted, with its receipts")


def _verify(parser: Parser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every ticked card with no fresh receipt")
    parser.add_argument(
        "--timeout", type=_whole_number(86400), default=1800, metavar="SECONDS", help="for each command (default: 1800)"
    )


def _status(parser: Parser) -> None:
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--run-id", metavar="ID", help="show this run alone")
    only.add_argument("--check", action="store_true", help="exit 1 unless the round is proved on the current files")
    _flags(parser, findings="print what a run's verifiers found, from Codex's threads", json="print JSON")


def _run(parser: Parser) -> None:
    parser.add_argument("--manifest", metavar="FILE", help="run these tasks instead of the ledger's open cards")
    parser.add_argument("--profile", metavar="NAME", help="start every Codex as `codex -p NAME` would; kept for resume")
    _flags(
        parser,
        dry_run="check everything, and print the order and the models",
        isolate="give each worker a temporary Git worktree, so that workers run together",
        commit="make one commit for each finished card, on the current branch",
        any_model="accept models that are not in Codex's catalog",
    )
    _runner_options(parser)


def _resume(parser: Parser) -> None:
    _run_id(parser)
    _flags(parser, retry_failed="also take up failed, skipped and cancelled cards")
    for settled_at_start in ("--any-model", "--isolate"):
        parser.add_argument(settled_at_start, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--profile", help=argparse.SUPPRESS)
    _runner_options(parser)


def _undo(parser: Parser) -> None:
    parser.add_argument("card", metavar="ID", help="the card whose edits to take back")
    _run_id(parser)
    _flags(parser, redo="make its edits again")


def _report(parser: Parser) -> None:
    parser.add_argument("--round", type=_whole_number(10**9), metavar="N", help="default: the present round")
    _run_id(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="default: report.html in the run's folder, or .fable/")
    _flags(parser, markdown="print the round for a pull request", list="list the rounds that are on record")


def _probe(parser: Parser) -> None:
    parser.add_argument("--run-state", metavar="FILE", help="a run.json: adds the models used and the peak concurrency")


COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "install": ("add the skill and its hooks to Codex", _install),
    "init": ("arm this project: create .fable/LEDGER.md", _init),
    "status": ("show the round and the latest run", _status),
    "lint": ("check the ledger, and a long round's docs/SPEC.md", _flags),
    "verify": ("run cards' acceptance commands, and tick the ones that pass", _verify),
    "run": ("have `codex exec` work through the open cards", _run),
    "resume": ("continue a run", _resume),
    "cancel": ("stop a run and cancel its unfinished cards", _run_id),
    "undo": ("take back what a card of a run changed in your files", _undo),
    "report": ("write the round and its run as an HTML page, or as Markdown", _report),
    "clean": (
        "remove old runs and kept worktrees",
        lambda p: _flags(
            p,
            dry_run="only list them",
            all="also runs that could be resumed",
            yes="do not ask, even about unlanded work",
        ),
    ),
    "doctor": (
        "check the installation",
        lambda p: _flags(p, json="print JSON", live="make each guard fire in your Codex, with a scripted model"),
    ),
    "probe": ("print what this Codex can do, as JSON", _probe),
}


def build_parser(wanted: str | None = None) -> Parser:
    parser = Parser(prog="fable-mode", description="Makes Codex finish what it planned, and prove it.")
    parser.add_argument("--version", action="version", version=f"fable-mode {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_arguments) in COMMANDS.items():
        if wanted not in COMMANDS or name == wanted:
            add_arguments(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    console.prepare()
    args = build_parser(argv[0] if argv else None).parse_args(argv)
    try:
        return _dispatch(args)
    except FableError as error:
        console.complain(str(error))
        return error.exit_code
    except OSError as error:
        console.complain(_explain(error))
        return 1
    except KeyboardInterrupt:
        console.complain("interrupted")
        return 1


def _dispatch(args: argparse.Namespace) -> int:
    if args.command not in _LOAD_AT_ONCE:
        sys.set_lazy_imports("all")
    return int(importlib.import_module(f"fable_runner.commands.{args.command}").main(args))


def _explain(error: OSError) -> str:
    cause = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
    if error.errno == errno.EROFS or (isinstance(error, PermissionError) and sandbox.is_inside()):
        return (
            f"{cause}. Codex's sandbox can write only under the folder that the session started in. {sandbox.ESCALATE}"
        )
    return f"{cause}. Fix that and run this again."
