"""Reads a manifest into tasks, gathering every problem with its place."""

import json
import re
from collections import Counter
from typing import Any

from fable_runner.codex.client import PROMPT_CHARACTERS
from fable_runner.errors import FableError
from fable_runner.ledger.model import ROLES
from fable_runner.ledger.parse import MODEL_CLASSES
from fable_runner.plan.tasks import DEFAULT_TIMEOUT, MOST_TASKS, Task, graph_problems, pattern_problem
from fable_runner.system.files import read_text
from fable_runner.text import clip, suggestion
from fable_runner.workspace.repository import Repository

MOST_BYTES = 32 * 2**20
_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_UNSAFE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)
_TASK_KEYS = ("id", "role", "prompt_file", "workspace", "depends_on", "acceptance_argv")


class _Object(dict[str, Any]):
    """Remembers repeated keys, of which `json` would silently keep the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [k for k, n in Counter(k for k, _ in pairs).items() if n > 1] if len(self) < len(pairs) else []


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value)


class Manifest:
    def __init__(self, path: str, name: str, repository: Repository) -> None:
        self.name, self.repository = name, repository
        self.problems: list[str] = []
        self.tasks: list[Task] = []
        self.prompts: dict[str, str] = {}
        self.models: dict[str, str] = {}
        self.timeout = DEFAULT_TIMEOUT
        try:
            self._read(json.loads(read_text(path, name, MOST_BYTES).removeprefix("\ufeff"), object_pairs_hook=_Object))
        except json.JSONDecodeError as error:
            rules = "JSON takes straight double quotes, and no comments or trailing commas"
            self.problems.append(f"{name}:{error.lineno}:{error.colno}: not valid JSON: {error.msg} ({rules})")
        except (RecursionError, ValueError):
            self.problems.append(f"{name}: has a value that is nested too deeply or too long; simplify it")
        except OSError as error:
            self.problems.append(f"{name}: {error.strerror}; the skill's templates/workflow.example.json is a start")
        except FableError as error:
            self.problems.append(str(error))

    def _problem(self, place: str, message: str) -> None:
        self.problems.append(f"{self.name}: {place}: {message}")

    def _wrong(self, place: str, value: Any, wanted: str) -> None:
        self._problem(place, f"must be {wanted}, not {clip(json.dumps(value, ensure_ascii=False), 80)}")

    def _object(
        self, place: str, value: Any, required: tuple[str, ...], optional: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        if not isinstance(value, _Object):
            self._wrong(place or "the top level", value, f"an object with {', '.join(required)}")
            return {}
        prefix, known = place + "." if place else "", [*required, *optional]
        for key in value:
            if key not in known:
                self._problem(
                    prefix + clip(key, 80), "unknown key" + (suggestion(key, known) or f"; use {', '.join(known)}")
                )
        for key in value.repeated:
            self._problem(prefix + key, "appears twice; keep one")
        for key in required:
            if key not in value:
                self._problem(prefix + key, "missing; add it")
        return value

    def _text(self, place: str, holder: dict[str, Any], key: str) -> str:
        if key in holder and not (_is_text(holder[key]) and holder[key].strip()):
            self._wrong(f"{place}.{key}", holder[key], "a non-empty string")
            return ""
        return str(holder.get(key, ""))

    def _texts(self, place: str, holder: dict[str, Any], key: str) -> list[str]:
        value = holder.get(key, [])
        if not isinstance(value, list) or not all(map(_is_text, value)):
            self._wrong(f"{place}.{key}", value, "a list of strings")
            return []
        return value

    def _read(self, value: Any) -> None:
        top = self._object("", value, ("schema_version", "models", "tasks"), ("timeout_seconds",))
        if repr(top.get("schema_version", 1)) != "1":
            self._wrong("schema_version", top["schema_version"], "1")
        models = self._object("models", top["models"], MODEL_CLASSES) if "models" in top else {}
        self.models = {name: self._text("models", models, name) for name in MODEL_CLASSES}
        self.timeout = top.get("timeout_seconds", DEFAULT_TIMEOUT)
        if type(self.timeout) is not int or not 1 <= self.timeout <= 86400:
            self._wrong("timeout_seconds", self.timeout, "a whole number from 1 to 86400")
        tasks = top.get("tasks", [])
        if "tasks" in top and not (isinstance(tasks, list) and tasks):
            self._wrong("tasks", tasks, "a list with at least one task")
        elif len(tasks) > MOST_TASKS:
            self._problem("tasks", f"{len(tasks):,} is over the limit of {MOST_TASKS:,}; split the run")
        else:
            self.tasks = [self._task(f"tasks[{index}]", task) for index, task in enumerate(tasks)]
            self._check_graph()

    def _task(self, place: str, value: Any) -> Task:
        given = self._object(place, value, _TASK_KEYS, ("protect",))
        name, role, prompt, workspace = (self._text(place, given, key) for key in _TASK_KEYS[:4])
        depends_on, argv, protect = (self._texts(place, given, key) for key in (*_TASK_KEYS[4:], "protect"))
        if name and (not _ID.fullmatch(name) or _UNSAFE_NAME.fullmatch(name)):
            self._wrong(f"{place}.id", name, "1 to 64 of A-Z a-z 0-9 . _ - and safe as a file name on every system")
        if role and role not in ROLES:
            self._wrong(f"{place}.role", role, "explorer, worker or verifier")
        if given.get("acceptance_argv") == [] or (argv and not argv[0].strip()):
            self._wrong(f"{place}.acceptance_argv", argv, "a program and its arguments")
        for problem in filter(None, map(pattern_problem, protect)):
            self._problem(f"{place}.protect", problem)
        for key, text, check in (
            ("prompt_file", prompt, self._load_prompt),
            ("workspace", workspace, lambda name: self.repository.locate(name, must_exist=True)),
        ):
            try:
                if text:
                    check(text)
            except (FableError, OSError) as error:
                self._problem(f"{place}.{key}", str(error))
        return Task(name, prompt, role, prompt, workspace, list(dict.fromkeys(depends_on)), argv, protect=protect)

    def _load_prompt(self, name: str) -> None:
        if name in self.prompts:
            return
        text = read_text(self.repository.file(name), name, 4 * PROMPT_CHARACTERS).removeprefix("\ufeff")
        if len(text) > PROMPT_CHARACTERS:
            raise FableError(f"{name} is over Codex's limit of {PROMPT_CHARACTERS:,} characters; shorten it")
        if not text.strip():
            raise FableError(f"{name} is empty; write the task in it")
        self.prompts[name] = text

    def _check_graph(self) -> None:
        first: dict[str, int] = {}
        for index, task in enumerate(self.tasks):
            # Ids name files, and most file systems ignore case.
            if task.id and (earlier := first.setdefault(task.id.lower(), index)) != index:
                self._problem(
                    f"tasks[{index}].id", f'"{task.id}" is a duplicate of tasks[{earlier}].id; make it unique'
                )
        for name, problem in graph_problems({task.id: task.depends_on for task in self.tasks if task.id}):
            self._problem(f"tasks[{first[name.lower()]}].depends_on", f"{name} {problem}")
