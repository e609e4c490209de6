"""Finding the Codex executable and asking it questions that cost no tokens."""

import glob
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fable_runner import __version__
from fable_runner.codex.profile import as_overrides
from fable_runner.errors import FableError
from fable_runner.system.awake import watchdog
from fable_runner.system.shell import find_program

SET_UP_SANDBOX = 'start codex and let it set that up, or put sandbox = "unelevated" under [windows] in config.toml'
OLDEST = (0, 160)
PROMPT_CHARACTERS = 1_048_576
SECONDS = 30
_MOST_REPLY_BYTES = {"initialize": 2**20}  # until it has answered that, the program may be anything
Ask = Callable[[str, dict[str, Any]], Any]


class Codex:
    def __init__(self, program: str, env: dict[str, str] | None = None, profile: str | None = None) -> None:
        self.program = program
        self.env = env
        self.profile = profile  # as in `codex -p NAME`

    @classmethod
    def find(cls, profile: str | None = None) -> Codex:
        named = os.environ.get("FABLE_CODEX_BIN")
        program = os.path.abspath(named) if named and os.path.isfile(named) else find_program(named or "codex")
        if not program:
            problem = f"FABLE_CODEX_BIN names {named}, which does not exist" if named else "codex is not on PATH"
            raise FableError(f"{problem}; install the Codex CLI, or set FABLE_CODEX_BIN to its executable")
        return cls(_behind_shim(program), profile=profile)

    def argv(self, *args: str) -> list[str]:
        if self.profile:
            args = _with_profile(args, self.profile)
        if self.program.lower().endswith((".cmd", ".bat")) and any(re.search(r'[%!^&|<>"\r\n]', a) for a in args):
            raise FableError(f"{self.program} would let CMD rewrite an argument; set FABLE_CODEX_BIN to codex.exe")
        return [self.program, *args]

    def sandboxed(self, argv: list[str], rights: list[str]) -> list[str]:
        """`rights` is from `Rights.for_sandbox`."""
        return self.argv("sandbox", *rights, "--", *argv)

    def output(self, *args: str) -> str:
        name = f"`codex {' '.join(args)}`"
        try:
            done = subprocess.run(self.argv(*args), env=self.env, input=b"", capture_output=True, timeout=SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise FableError(f"{name} failed: {error}") from None
        if done.returncode:
            raise FableError(f"{name} failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
        return done.stdout.decode(errors="replace")

    def version(self) -> tuple[int, ...]:
        found = re.search(r"(\d+)\.(\d+)\.(\d+)", self.output("--version"))
        if not found:
            raise FableError(f"{self.program} --version printed no version; is it Codex?")
        return tuple(map(int, found.groups()))

    def is_genuine(self) -> bool:
        """False for a stand-in that only answers `exec` and `sandbox`. Codex prints its version whatever its config."""
        quiet = subprocess.DEVNULL
        argv = self.argv("--version")
        with subprocess.Popen(argv, env=self.env, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as process:
            assert process.stdout
            try:
                with watchdog(SECONDS, process.kill):
                    return bool(re.search(rb"codex\S* \d+\.\d+", process.stdout.read(4096), re.IGNORECASE))
            finally:
                process.kill()

    def catalog(self, bundled: bool = False) -> list[str]:
        printed = self.output("debug", "models", *(["--bundled"] if bundled else []))
        try:
            return [model["slug"] for model in json.loads(printed)["models"]]
        except ValueError, LookupError, TypeError:
            raise FableError("`codex debug models` printed no catalog") from None

    def lacks_sandbox(self) -> bool:
        """Until its Windows sandbox is set up, Codex turns `-s workspace-write` into read-only without a word."""
        if sys.platform == "win32":
            with suppress(FableError), self.app_server() as ask:  # one that cannot say gets the benefit of the doubt
                return bool(ask("windowsSandbox/readiness", {})["status"] == "notConfigured")
        return False

    @contextmanager
    def app_server(self) -> Iterator[Ask]:
        """Yields a function that makes one JSON-RPC call."""
        pipe = subprocess.PIPE
        with subprocess.Popen(self.argv("app-server"), env=self.env, stdin=pipe, stdout=pipe, stderr=pipe) as server:
            requests, replies, errors = server.stdin, server.stdout, server.stderr
            assert requests and replies and errors
            said: list[bytes] = []
            listener = threading.Thread(target=said.extend, args=(errors,), daemon=True)
            listener.start()

            def send(message: dict[str, Any]) -> None:
                with suppress(OSError):  # a dead server shows as a missing reply
                    os.write(requests.fileno(), json.dumps(message).encode() + b"\n")

            def ask(method: str, params: dict[str, Any]) -> Any:
                send({"id": method, "method": method, "params": params})
                with watchdog(SECONDS, server.kill):
                    while line := replies.readline(_MOST_REPLY_BYTES.get(method, -1)):
                        with suppress(ValueError, AttributeError):
                            reply = json.loads(line)
                            if reply.get("id") == method and "result" in reply:
                                return reply["result"]
                            if reply.get("id") == method:
                                raise FableError(f"Codex refused {method}: {reply['error'].get('message')}")
                listener.join(1)
                reason = b"".join(said).decode(errors="replace").strip()[-300:]
                raise FableError(f"`codex app-server` did not answer {method}: {reason}")

            try:
                ask("initialize", {"clientInfo": {"name": "fable-mode", "version": __version__}})
                send({"method": "initialized"})
                yield ask
            finally:
                requests.close()
                try:
                    server.wait(2)
                except subprocess.TimeoutExpired:
                    server.kill()
                listener.join(1)


def list_hooks(ask: Ask, folder: str) -> list[dict[str, Any]]:
    return list(ask("hooks/list", {"cwds": [folder]})["data"][0]["hooks"])


def read_thread(ask: Ask, thread_id: str) -> dict[str, Any]:
    return dict(ask("thread/read", {"threadId": thread_id, "includeTurns": True})["thread"])


def _with_profile(args: tuple[str, ...], profile: str) -> tuple[str, ...]:
    if args[0] in ("exec", "sandbox"):
        return args[0], "-p", profile, *args[1:]
    if args[0] in ("app-server", "debug"):
        return *args, *as_overrides(profile)
    return args


def _behind_shim(program: str) -> str:
    """npm's codex.cmd expands %VAR% in arguments, so run the executable that it would start."""
    if not program.lower().endswith(".cmd"):
        return program
    folder = glob.escape(os.path.dirname(program))
    for packages in ("node_modules/@openai/codex/node_modules", "node_modules", ".."):
        for found in glob.glob(f"{folder}/{packages}/@openai/codex*/vendor/*/*/codex.exe"):
            return os.path.normpath(found)
    return program
