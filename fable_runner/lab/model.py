"""A scripted model on loopback, speaking just enough of the Responses API for the real Codex."""

import itertools
import json
import socketserver
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from typing import Any

Json = dict[str, Any]
USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
_numbers = itertools.count(1)


@dataclass
class HttpError:
    status: int
    error: Json
    headers: Mapping[str, str] = field(default_factory=dict)


class Request:
    def __init__(self, body: Json) -> None:
        self.body = body

    @cached_property
    def metadata(self) -> Json:
        """Has thread_id, sandbox_mode and agent_name."""
        return dict(json.loads(self.body.get("client_metadata", {}).get("x-codex-turn-metadata", "{}")))

    @cached_property
    def texts(self) -> list[str]:
        """The messages and tool results that the model is shown, oldest first."""
        found = []
        for item in self.body["input"]:
            content = item.get("content") or item.get("output")
            if content:
                found.append(content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content))
        return found

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @cached_property
    def tools(self) -> dict[str, str | None]:
        """Each offered tool's name, and its namespace."""
        offered = [tool for holder in [self.body, *self.body["input"]] for tool in holder.get("tools") or []]
        return {
            inner.get("name", ""): tool["name"] if "tools" in tool and tool["name"] != "functions" else None
            for tool in offered
            for inner in tool.get("tools", [tool])
        }


Reply = Json | HttpError
Model = Callable[[Request], Reply]


def say(text: str) -> Model:
    content = [{"type": "output_text", "text": text}]
    return lambda _: {"type": "message", "role": "assistant", "id": f"msg_{next(_numbers)}", "content": content}


def call(name: str, arguments: Json | str, unlisted_namespace: str | None = None) -> Model:
    """Calls a tool directly, or through the JavaScript tool for models that reach it that way."""

    def reply(request: Request) -> Reply:
        item = {"call_id": f"call_{next(_numbers)}", "name": name}
        if name not in request.tools and "exec" in request.tools:
            source = f"text(JSON.stringify(await tools.{name}({json.dumps(arguments)})))"
            return item | {"type": "custom_tool_call", "name": "exec", "input": source}
        if isinstance(arguments, str):
            return item | {"type": "custom_tool_call", "input": arguments}
        return item | {
            "type": "function_call",
            "arguments": json.dumps(arguments),
            "namespace": request.tools.get(name, unlisted_namespace),
        }

    return reply


def shell(command: str, **options: Any) -> Model:
    return call("exec_command", {"cmd": command, "yield_time_ms": 30000, **options})


def add_files(files: dict[str, str]) -> Model:
    sections = (
        f"*** Add File: {name}\n" + "".join(f"+{line}\n" for line in text.splitlines()) for name, text in files.items()
    )
    return call("apply_patch", f"*** Begin Patch\n{''.join(sections)}*** End Patch")


def spawn(message: str, **options: Any) -> Model:
    return call("spawn_agent", {"task_name": f"t{next(_numbers)}", "message": message, "fork_turns": "none", **options})


def wait_for_subagent() -> Model:
    return call("wait_agent", {"timeout_ms": 10000})


def update_goal(status: str) -> Model:
    def reply(request: Request) -> Reply:
        if "exec" in request.tools:
            # Within the JavaScript tool, its name has a prefix that depends on Codex's version.
            name = "ALL_TOOLS.find(tool => tool.name.endsWith('update_goal')).name"
            return call("exec", f"text(JSON.stringify(await tools[{name}]({{status: '{status}'}})))")(request)
        # Codex 0.177 lists it only after a tool search, but takes the call without one.
        return call("update_goal", {"status": status}, unlisted_namespace="goals")(request)

    return reply


def script(*steps: Model, subagent: Model | None = None) -> Model:
    """Gives the steps in order, then says "done" for ever. Subagents get a model of their own."""
    remaining, done = iter(steps), say("done")

    def reply(request: Request) -> Reply:
        is_subagent = request.metadata.get("agent_name", "/root") != "/root"
        return ((subagent or done) if is_subagent else next(remaining, done))(request)

    return reply


class ModelServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def handle(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # Codex was stopped in mid-request
            super().handle()

    def do_POST(self) -> None:
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append(request)
        reply = self.server.model(request)
        if isinstance(reply, HttpError):
            return self._send(reply.status, "application/json", json.dumps({"error": reply.error}), reply.headers)
        response = {"id": f"resp_{next(_numbers)}"}
        events: list[Json] = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": reply},
            {"type": "response.completed", "response": response | {"usage": USAGE}},
        ]
        return self._send(200, "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events))

    def _send(self, status: int, kind: str, text: str, headers: Mapping[str, str] = frozendict()) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
