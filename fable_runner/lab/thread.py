"""A conversation on a live app server, as the TUI has. Only this reaches goals, and the hooks' lines to the person."""

import itertools
import json
import queue
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from fable_runner.errors import FableError
from fable_runner.lab.model import Json
from fable_runner.lab.scratch import SANDBOX, Scratch
from fable_runner.system.awake import watchdog


class Thread:
    def __init__(self, scratch: Scratch, seconds: float = 600) -> None:
        """`seconds` is for the whole conversation, since a goal or a Stop hook can keep Codex talking for ever."""
        self.scratch = scratch
        self.seconds = seconds
        self.id = ""
        self.notices: list[str] = []  # the hooks' lines to the person
        self._seen: list[Json] = []
        self._inbox: queue.Queue[Json | Exception] = queue.Queue()
        self._cleanup = ExitStack()
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        self._server = subprocess.Popen(
            [self.scratch.codex, "app-server"],
            cwd=self.scratch.project,
            env=self.scratch.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        client = {"name": "fable-mode", "version": "0"}
        too_late = subprocess.TimeoutExpired(self._server.args, self.seconds)
        self._cleanup.enter_context(watchdog(self.seconds, lambda: self._inbox.put(too_late)))
        try:
            self.ask("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})
            self._write({"method": "initialized"})
            self.id = self.ask("thread/start", {"sandbox": SANDBOX})["thread"]["id"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        self._cleanup.close()
        assert self._server.stdin
        with suppress(OSError):
            self._server.stdin.close()
        self._reader.join(2)
        self._server.kill()
        self._server.wait()

    def send(self, method: str, params: Json) -> int:
        """Does not wait for the reply, so a scripted model may call it."""
        number = next(self._numbers)
        self._write({"id": number, "method": method, "params": params})
        return number

    def ask(self, method: str, params: Json) -> Json:
        number = self.send(method, params)
        reply = self._until(lambda message: message.get("id") == number and "method" not in message)
        if "error" in reply:
            raise FableError(f"Codex refused {method}: {reply['error']}")
        return dict(reply["result"])

    def prompt(self, text: str) -> None:
        self.ask("turn/start", {"threadId": self.id, "input": [{"type": "text", "text": text}]})
        self._wait_until_idle()

    def pursue(self, objective: str) -> str:
        """Gives the goal's status once it starts no more turns."""
        self._set_goal(objective)
        return self._wait_until_idle()

    def run_first_turn(self, objective: str) -> None:
        """For a goal that may never end."""
        self._set_goal(objective)
        self._wait_for_a_turn()

    def _set_goal(self, objective: str) -> None:
        self.ask("thread/goal/clear", {"threadId": self.id})
        self.ask("thread/goal/set", {"threadId": self.id, "objective": objective, "origin": "user"})

    def _wait_for_a_turn(self) -> None:
        self._until(lambda message: message.get("method") == "turn/completed")

    def _wait_until_idle(self) -> str:
        """Waits for a turn to end, and for those that a goal starts after it. Gives the goal's status, if any."""
        while True:
            self._wait_for_a_turn()
            goal = self.ask("thread/goal/get", {"threadId": self.id})["goal"]
            status = str(goal["status"]) if goal else ""
            if status != "active" and self._count("turn/started") == self._count("turn/completed"):
                return status

    def _count(self, method: str) -> int:
        return sum(message.get("method") == method for message in self._seen)

    def _read(self) -> None:
        """Also closes the pipe. From another thread, that would wait for any child of Codex that still holds it."""
        assert self._server.stdout
        with self._server.stdout as lines, suppress(ValueError):  # a line that was cut short
            for line in lines:
                self._inbox.put(json.loads(line))
        self._inbox.put(FableError("`codex app-server` stopped answering"))

    def _write(self, message: Json) -> None:
        assert self._server.stdin
        with suppress(OSError):  # the reader reports a dead server
            self._server.stdin.write(json.dumps(message).encode() + b"\n")
            self._server.stdin.flush()

    def _until(self, is_wanted: Callable[[Json], bool]) -> Json:
        while True:
            message = self._inbox.get()
            if isinstance(message, Exception):
                self._inbox.put(message)  # for whoever waits next
                raise message
            self._seen.append(message)
            if message.get("method") == "hook/completed":
                entries = message["params"]["run"]["entries"]
                self.notices += [entry["text"] for entry in entries if entry["kind"] == "warning"]
            if is_wanted(message):
                return message
