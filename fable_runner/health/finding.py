"""One line of `doctor`'s report."""

from dataclasses import dataclass, field

from fable_runner.system.shell import tool_command

OK, NOTE, PROBLEM = "ok", "note", "problem"


@dataclass
class Check:
    name: str
    status: str
    detail: str
    fix: str | None = None
    lines: list[str] = field(default_factory=list)  # for the person to copy


def reinstall(flags: str = "") -> str:
    return f"run: {tool_command()} install{flags}"
