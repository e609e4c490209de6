"""Turns what version 1 stored into the form that `schema` reads."""

from collections.abc import Iterable
from typing import Any

from fable_runner.ledger.cards import as_read_now
from fable_runner.ledger.model import CardKey

Stored = dict[str, Any]


def migrate_plan(plan: Stored) -> Stored:
    tasks = [task | {"card": _card(task)} for task in plan["tasks"]]
    ticked = [_promise(_key_of_ticked(name), command, ticked=True) for name, command in plan["ticked"]]
    return plan | {"tasks": tasks, "ticked": ticked}


def _key_of_ticked(name: str) -> CardKey:
    """Version 1 named a card by its id, or else by its title, and did not say which. Either will find it."""
    own_id, title = as_read_now(CardKey("", name))
    return CardKey(own_id or name, title or name)


def _card(task: Stored) -> Stored | None:
    name = task["card_key"]
    if name is None:
        return None
    own_id = "" if name == task["title"] else name
    return _promise(as_read_now(CardKey(own_id, task["title"])), task["card_command"], ticked=False)


def _promise(card: CardKey, command: str | None, ticked: bool) -> Stored:
    key = {"id": card.own_id, "title": card.title}
    return {"key": key, "command": command, "acceptance": "", "ticked": ticked, "first_seen": 0}


def migrate_run(run: Stored, journal: Iterable[list[Any]]) -> Stored:
    """Each entry of its journal gave new values for some fields of a task, or of the run."""
    for sequence, at, task_id, changes in journal:
        if sequence != run["sequence"] + 1:
            continue
        target = run if task_id is None else run["tasks"][task_id]
        status = changes.get("status", target["status"])
        if status != target["status"]:
            run["history"].append({"at": at, "task": task_id, "from": target["status"], "to": status})
        target.update(changes)
        run.update(sequence=sequence, updated=at)
    return run | {"tasks": {name: _task(task) for name, task in run["tasks"].items()}}


def _task(task: Stored) -> Stored:
    return task | {
        "phase": _phase(task),
        "trouble": None,
        "tries": task["rung"],
        "answered": task["phase"] == "checking",
        "back_offs": 0,
        "not_before": 0,
        "thread": {"id": task["thread_id"], "briefed": task["briefed"], "tokens": task["thread_tokens"]},
        "checkout": _checkout(task),
        "baseline": _baseline(task),
    }


def _phase(task: Stored) -> str:
    if task["status"] == "completed":
        return "done"
    if task["status"] == "failed" and not task["not_its_fault"]:
        return "failed"
    if task["landing"]:
        return "landing"
    return {None: "new", "working": "asking", "checking": "checking"}[task["phase"]]


def _checkout(task: Stored) -> Stored | None:
    if not task["worktree"]:
        return None
    landing = dict(zip(("before", "after"), task["landing"], strict=False))
    return {
        "name": task["worktree"],
        "base": task["base"],
        "submodules": task["submodules"],
        "merging": task["checking_out"],
        "conflicts": task["conflicts"],
        "landing": landing or None,
    }


def _baseline(task: Stored) -> Stored | None:
    if task["named_files"] is None:
        return None
    return {
        "protected": task["protected_tree"],
        "named_files": task["named_files"],
        "as_left": task["protected_as_left"],
    }
