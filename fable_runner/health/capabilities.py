"""What this Codex can do, observed with no model call. What was not observed is None, with a reason."""

import json
import re
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fable_runner.codex.client import Codex, read_thread
from fable_runner.errors import FableError
from fable_runner.run.state import Run


class Capabilities:
    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}

    @cached_property
    def codex(self) -> Codex:
        return Codex.find()

    def observe(self, name: str, look: Callable[[], Any]) -> Any:
        try:
            return look()
        except FableError as error:
            self.reasons[name] = str(error)
        except (OSError, ValueError, LookupError) as error:
            self.reasons[name] = f"Codex answered in a form that is not understood: {error!r}"
        return None

    def version(self) -> str:
        return ".".join(map(str, self.codex.version()))

    def features(self) -> dict[str, bool]:
        found = re.findall(r"^(\S+)\s.*\b(true|false)\s*$", self.codex.output("features", "list"), re.MULTILINE)
        if not found:
            raise FableError("`codex features list` printed no features")
        return {name: value == "true" for name, value in found}

    def models(self) -> list[str]:
        return self.codex.catalog(bundled=True)  # the account's catalog would be fetched and cached

    def exec_flags(self) -> list[str]:
        found = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", self.codex.output("exec", "--help"), re.MULTILINE)
        if not found:
            raise FableError("`codex exec --help` printed no flags")
        return found

    def hook_events(self) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            self.codex.output("app-server", "generate-json-schema", "--experimental", "--out", folder)
            schema = json.loads(Path(folder, "v2", "HooksListResponse.json").read_bytes())
        return list(schema["definitions"]["HookEventName"]["enum"])

    def models_used(self, run: Run) -> dict[str, str | None]:
        """The model that each card's thread last ran on, by Codex's account and not ours."""

        def model_of(thread_id: str | None) -> str:
            model = read_thread(ask, thread_id).get("model") if thread_id else None
            if not model:
                raise FableError("Codex does not give this thread's model" if thread_id else "the card has no thread")
            return str(model)

        with self.codex.app_server() as ask:
            return {
                name: self.observe(f"models_used.{name}", partial(model_of, task.thread.id))
                for name, task in run.tasks.items()
            }
