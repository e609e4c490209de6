"""Reads a manifest into tasks, gathering every problem with its place."""

import json
import re
from typing import Any

from fable_runner.codex.client import PROMPT_CHARACTERS
from fable_runner.errors import FableError
from fable_runner.ledger.model import MODEL_CLASSES, ROLES
from fable_runner.plan.graph import graph_problems
from fable_runner.plan.json_shape import Checker, JsonObject
from fable_runner.plan.tasks import DEFAULT_TIMEOUT, MOST_TASKS, Task, pattern_problem
from fable_runner.system.files import read_text
from fable_runner.workspace.repository import Repository

MOST_BYTES = 32 * 2**20
_LONGEST_TIMEOUT = 86400
_BYTE_ORDER_MARK = "\ufeff"
_TOP_KEYS = ("schema_version", "models", "tasks")
_TASK_KEYS = ("id", "role", "prompt_file", "workspace", "depends_on", "acceptance_argv")

_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_UNSAFE_ON_WINDOWS = re.compile(
    r"""
      (con|prn|aux|nul|com\d|lpt\d) (\..*)?  # a device, with any extension
    | .*\.                                   # a final dot is dropped
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Manifest:
    """Its other attributes can be trusted only if `problems` is empty."""

    def __init__(self, path: str, name: str, repository: Repository) -> None:
        self.name = name
        self.repository = repository
        self.tasks: list[Task] = []
        self.prompts: dict[str, str] = {}
        self.models: dict[str, str] = {}
        self.timeout = DEFAULT_TIMEOUT
        self._check = Checker(name)
        self.problems = self._check.problems
        try:
            text = read_text(path, name, MOST_BYTES).removeprefix(_BYTE_ORDER_MARK)
            self._read(json.loads(text, object_pairs_hook=JsonObject))
        except json.JSONDecodeError as error:
            rules = "JSON takes straight double quotes, and no comments or trailing commas"
            self.problems.append(f"{name}:{error.lineno}:{error.colno}: not valid JSON: {error.msg} ({rules})")
        except RecursionError, ValueError:
            self.problems.append(f"{name}: has a value that is nested too deeply or too long; simplify it")
        except OSError as error:
            self.problems.append(f"{name}: {error.strerror}; the skill's templates/workflow.example.json is a start")
        except FableError as error:
            self.problems.append(str(error))

    def _read(self, value: Any) -> None:
        top = self._check.object("", value, _TOP_KEYS, optional=("timeout_seconds",))
        version = top.get("schema_version", 1)
        if not _is_whole_number(version) or version != 1:
            self._check.report_wrong("schema_version", version, "1")

        models = {}
        if "models" in top:
            models = self._check.object("models", top["models"], MODEL_CLASSES)
        self.models = {name: self._check.text("models", models, name) for name in MODEL_CLASSES}

        self.timeout = top.get("timeout_seconds", DEFAULT_TIMEOUT)
        if not _is_whole_number(self.timeout) or not 1 <= self.timeout <= _LONGEST_TIMEOUT:
            self._check.report_wrong("timeout_seconds", self.timeout, f"a whole number from 1 to {_LONGEST_TIMEOUT}")

        if "tasks" in top:
            self._read_tasks(top["tasks"])

    def _read_tasks(self, tasks: Any) -> None:
        if not isinstance(tasks, list) or not tasks:
            self._check.report_wrong("tasks", tasks, "a list with at least one task")
        elif len(tasks) > MOST_TASKS:
            self._check.report("tasks", f"{len(tasks):,} is over the limit of {MOST_TASKS:,}; split the run")
        else:
            self.tasks = [self._read_task(f"tasks[{index}]", task) for index, task in enumerate(tasks)]
            self._check_graph()

    def _read_task(self, place: str, value: Any) -> Task:
        check = self._check
        given = check.object(place, value, _TASK_KEYS, optional=("protect",))
        task_id = check.text(place, given, "id")
        role = check.text(place, given, "role")
        prompt_file = check.text(place, given, "prompt_file")
        workspace = check.text(place, given, "workspace")
        depends_on = check.texts(place, given, "depends_on")
        argv = check.texts(place, given, "acceptance_argv")
        protect = check.texts(place, given, "protect")

        # An empty value has been reported already.
        if task_id and not _is_safe_id(task_id):
            wanted = "1 to 64 of A-Z a-z 0-9 . _ - and safe as a file name on every system"
            check.report_wrong(f"{place}.id", task_id, wanted)
        if role and role not in ROLES:
            check.report_wrong(f"{place}.role", role, "explorer, worker or verifier")
        has_blank_program = bool(argv) and not argv[0].strip()
        if has_blank_program or given.get("acceptance_argv") == []:
            check.report_wrong(f"{place}.acceptance_argv", argv, "a program and its arguments")
        for pattern in protect:
            if problem := pattern_problem(pattern):
                check.report(f"{place}.protect", problem)
        if prompt_file and prompt_file not in self.prompts:
            try:
                self.prompts[prompt_file] = self._read_prompt(prompt_file)
            except (FableError, OSError) as error:
                check.report(f"{place}.prompt_file", str(error))
        if workspace:
            try:
                self.repository.locate(workspace, must_exist=True)
            except (FableError, OSError) as error:
                check.report(f"{place}.workspace", str(error))

        title = prompt_file  # a manifest gives no other
        depends_on = list(dict.fromkeys(depends_on))
        return Task(task_id, title, role, prompt_file, workspace, depends_on, argv, protect=protect)

    def _read_prompt(self, name: str) -> str:
        most_bytes = 4 * PROMPT_CHARACTERS  # in UTF-8
        text = read_text(self.repository.file(name), name, most_bytes).removeprefix(_BYTE_ORDER_MARK)
        if len(text) > PROMPT_CHARACTERS:
            raise FableError(f"{name} is over Codex's limit of {PROMPT_CHARACTERS:,} characters; shorten it")
        if not text.strip():
            raise FableError(f"{name} is empty; write the task in it")
        return text

    def _check_graph(self) -> None:
        graph = {}
        index_of: dict[str, int] = {}  # by id in lower case: ids name files, and most file systems ignore case
        for index, task in enumerate(self.tasks):
            if not task.id:
                continue
            graph[task.id] = task.depends_on
            first = index_of.setdefault(task.id.lower(), index)
            if first != index:
                message = f'"{task.id}" is a duplicate of tasks[{first}].id; make it unique'
                self._check.report(f"tasks[{index}].id", message)
        for task_id, problem in graph_problems(graph):
            self._check.report(f"tasks[{index_of[task_id.lower()]}].depends_on", f"{task_id} {problem}")


def _is_whole_number(value: Any) -> bool:
    return type(value) is int  # `isinstance` would take true for 1


def _is_safe_id(task_id: str) -> bool:
    return bool(_ID.fullmatch(task_id)) and not _UNSAFE_ON_WINDOWS.fullmatch(task_id)
