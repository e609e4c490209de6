"""A throwaway home, CODEX_HOME and project, in which the real Codex talks to a scripted model."""

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any, Self

from fable_runner import places
from fable_runner.lab.model import Model, ModelServer, Request, script
from fable_runner.system.files import remove_tree
from fable_runner.system.git import clean_environment

CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
enable_request_compression = false
shell_snapshot = false

[sandbox_workspace_write]
exclude_slash_tmp = true

[windows]
sandbox = "unelevated"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
# Codex's Windows sandbox takes seconds to start a command. The script is ours, so none is needed.
SANDBOX = "danger-full-access" if sys.platform == "win32" else "workspace-write"
OVERRIDES = {"model": "FABLE_TEST_MODEL", "model_catalog_json": "FABLE_TEST_CATALOG"}


class Scratch:
    def __init__(self, codex: str | None = None, skill: str | None = None, home_name: str = "codex-home") -> None:
        self.codex = codex or "codex"
        self.skill = skill or places.bundle()
        self.root = Path(tempfile.mkdtemp(prefix="fable-")).resolve()
        self.home, self.project, temp = self.root / home_name, self.root / "project", self.root / "tmp"
        for folder in (self.home, self.project, temp):
            folder.mkdir()
        self.server = ModelServer(script())
        self.config = self.home / "config.toml"
        chosen = "".join(f"{key} = '{value}'\n" for key, name in OVERRIDES.items() if (value := os.environ.get(name)))
        self.config.write_bytes((chosen + CONFIG.format(url=self.server.url)).encode())
        (self.home / "installation_id").write_text(str(uuid.uuid4()))
        foreign = ("CODEX_", "OPENAI_", "FABLE_CODEX", places.CHILD_VARIABLE, "GIT_", "XDG_", "PYTHONPATH")
        self.env = {
            k: v for k, v in clean_environment().items() if not k.startswith(foreign) and "proxy" not in k.lower()
        }
        self.env |= {"CODEX_HOME": str(self.home), "FABLE_CODEX_BIN": self.codex, "GIT_CONFIG_NOSYSTEM": "1"}
        self.env |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.root))
        # Codex makes no sandbox helpers for a CODEX_HOME under the temp folder, so that moves aside.
        self.env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temp))
        # Whatever else Codex tries to reach goes to our server, which refuses it.
        self.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), self.server.url) | {
            "NO_PROXY": "127.0.0.1"
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.server.close()
        remove_tree(str(self.root))

    def write(self, name: str, text: str) -> Path:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def run(self, *argv: str, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"cwd": self.project, "env": self.env, "input": "", "timeout": 120, **options}
        return subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace", **options)

    def fable_argv(self, *args: str) -> list[str]:
        if os.path.isdir(os.path.join(self.skill, "fable_runner")):
            return [sys.executable, os.path.join(self.skill, "scripts", "fable.py"), *args]
        start = "import sys;sys.path.insert(0,sys.argv.pop(1));import fable_runner.__main__"
        return [sys.executable, "-c", start, os.path.dirname(places.package()), *args]

    def fable(self, *args: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run(*self.fable_argv(*args), **options)

    def init_git(self) -> None:
        (self.root / ".gitconfig").write_text("[user]\nname = fable-mode\nemail = fable-mode@example.invalid\n")
        self.run("git", "init", "-q", check=True)

    def turn(self, prompt: str, model: Model, *args: str, **options: Any) -> list[Request]:
        """One `codex exec` turn. Returns what the model was asked."""
        self.server.model, first = model, len(self.server.requests)
        sandbox = [] if "-s" in args else ["-s", SANDBOX]
        self.run(self.codex, "exec", "--skip-git-repo-check", *sandbox, *args, "-", input=prompt, check=True, **options)
        return self.server.requests[first:]
