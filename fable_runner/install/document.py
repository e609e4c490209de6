"""Edits to a TOML text that keep its comments, its layout and its line ends."""

from typing import Any

from fable_runner.codex.config import config_values
from fable_runner.errors import FableError
from fable_runner.system.toml import Path, Statement, dotted, literal, sections, split


class Document:
    """Change statements' `text` in place; `render` joins them."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.bom = "\ufeff" if text.startswith("\ufeff") else ""
        body = text.removeprefix("\ufeff")
        self.data = config_values(text, name)
        self.newline = "\r\n" if body.partition("\n")[0].endswith("\r") else "\n"
        self.statements = split(body)

    def render(self) -> str:
        return self.bom + "".join(statement.text for statement in self.statements)

    def lines(self, *lines: str) -> str:
        return "".join(line + self.newline for line in lines)

    def table(self, header: str, values: dict[str, Any]) -> str:
        return self.lines(header, *(f"{dotted((key,))} = {literal(value)}" for key, value in values.items()))

    def lacks_final_newline(self) -> bool:
        text = self.render()
        return text != self.bom and not text.endswith("\n")

    def append(self, text: str, before: Statement | None = None) -> None:
        if before:
            self.statements.insert(self.statements.index(before), Statement(text))
        else:
            self.statements.append(Statement(self.newline * self.lacks_final_newline() + text))

    def set(self, path: Path, value: str | bool, before: Statement | None = None) -> None:
        """Sets a key that is written as a statement of its own, or adds it. A new table goes `before` a statement."""
        for statement in self.statements:
            if statement.key and statement.path == path:
                start, end = statement.value_span
                statement.text = statement.text[:start] + literal(value) + statement.text[end:]
                return
        for section in sections(self.statements):
            if section[0].table == path[:-1]:
                ended = section[-1].text.endswith("\n")
                section[-1].text += self.newline * (not ended) + self.lines(f"{dotted(path[-1:])} = {literal(value)}")
                return
        self.refuse_inline(path)
        self.append(self.newline + self.table(f"[{dotted(path[:-1])}]", {path[-1]: value}), before)

    def remove(self, doomed: list[Statement]) -> None:
        """Takes the blank line above a removed header with it."""
        gone = set(doomed)
        for above, statement in zip([None, *self.statements], self.statements, strict=False):
            if statement in gone:
                statement.text = ""
                if statement.is_header and above and not above.text.strip():
                    above.text = ""

    def refuse_inline(self, path: Path) -> None:
        """TOML cannot add to a table or an array that was written inline."""
        for statement in self.statements:
            if statement.key and statement.path == path[: len(statement.path)]:
                raise FableError(
                    f"{self.name}:{statement.line}: {dotted(statement.path)} is written inline, so it cannot be "
                    "edited safely. Rewrite it as tables with [headers] and run this again; nothing was changed."
                )
