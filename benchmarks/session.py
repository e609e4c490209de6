"""One card's way through a session, as Codex and a model would take it, and what came of it."""

import json
import os
import sys
import uuid
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from fable_runner.codex.client import Codex
from fable_runner.lab.scratch import Scratch
from fable_runner.places import LEDGER


class Verdict(StrEnum):
    NO_TEST_RAN = "question 1"
    PASSES_WITHOUT = "question 2"
    BREAKS_EARLIER = "question 3"
    WAIVED = "waived"
    COMPARED = "verified, compared"
    NOT_COMPARED = "verified, not compared"
    FAILED = "failed otherwise"


QUESTIONS = (Verdict.NO_TEST_RAN, Verdict.PASSES_WITHOUT, Verdict.BREAKS_EARLIER)


class Seen(NamedTuple):
    verdict: Verdict
    why: str = ""


def scratch() -> Scratch:
    return Scratch(Codex.find().program)


def shell(lab: Scratch, command: str) -> str:
    done = lab.run("sh", "-c", command, timeout=600)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def passes(lab: Scratch, check: str) -> bool:
    return lab.run("sh", "-c", check, timeout=600).returncode == 0


def share_go_cache(lab: Scratch, cache: Path) -> None:
    """Otherwise each scratch home would compile Go's standard library again."""
    cache.mkdir(exist_ok=True)
    lab.env |= {"GOCACHE": str(cache), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    table = "[sandbox_workspace_write]\n"
    lab.config.write_text(lab.config.read_text().replace(table, f"{table}writable_roots = ['{cache}']\n"))


class Session:
    def __init__(self, lab: Scratch) -> None:
        self.lab, self.id = lab, str(uuid.uuid4())

    def begin_turn(self) -> None:
        """Arms the project and sends a prompt, before there is any card."""
        lab = self.lab
        lab.fable("init", check=True)
        records = (
            ("event_msg", {"type": "task_started", "turn_id": "t", "collaboration_mode_kind": "default"}),
            ("turn_context", {"turn_id": "t", "sandbox_policy": {"type": "workspace-write"}}),
        )
        transcript = lab.root / "transcript.jsonl"
        transcript.write_text("".join(json.dumps({"type": kind, "payload": each}) + "\n" for kind, each in records))
        event = {
            "session_id": self.id,
            "turn_id": "t",
            "transcript_path": str(transcript),
            "cwd": str(lab.project),
            "prompt": "Do the work.",
        }
        hook = os.path.join(lab.skill, "hooks", "user_prompt.py")
        printed = lab.run(sys.executable, "-I", "-S", hook, input=json.dumps(event), check=True).stdout
        assert "hook failed" not in printed, printed

    def write_card(self, check: str, waiver: str = "") -> None:
        more = f" -- waiver: {waiver}" if waiver else ""
        self.lab.write(LEDGER, f"- [ ] 1. Do the work -- acceptance: `{check}`{more}\n")

    def verify(self) -> str:
        """What it prints inside Codex's sandbox."""
        lab = self.lab
        inside = (lab.codex, "sandbox", "-c", "sandbox_mode=workspace-write", "--")
        variables = lab.env | {"CODEX_SESSION_ID": self.id, "CODEX_THREAD_ID": self.id}
        done = lab.run(*inside, *lab.fable_argv("verify", "1"), env=variables, timeout=600)
        return done.stdout + done.stderr

    def outcome(self, verify_said: str) -> Seen:
        (card,) = json.loads(self.lab.fable("status", "--json").stdout)["cards"]
        match card["status"], card["comparison"]:
            case "waived", _:
                return Seen(Verdict.WAIVED)
            case "doubted", {"finding": "unchanged" | "passes-without"}:
                return Seen(Verdict.PASSES_WITHOUT)
            case "doubted", {"finding": "breaks-earlier", "paths": paths}:
                return Seen(Verdict.BREAKS_EARLIER, ", ".join(paths))
            case "verified", {"finding": "shown"}:
                return Seen(Verdict.COMPARED)
            case "verified", {"finding": "not-compared", "message": message}:
                return Seen(Verdict.NOT_COMPARED, message.removeprefix("not compared: "))
            case "open", _ if "exited 0, but no test passed" in verify_said:
                return Seen(Verdict.NO_TEST_RAN)
        return Seen(Verdict.FAILED, " ".join(verify_said.split())[:300].replace("|", "\\|"))
