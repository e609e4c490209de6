"""Edits to a TOML text that keep its comments, its layout and its line ends."""

import copy
from typing import Any

from fable_runner.codex.config import config_values
from fable_runner.errors import FableError
from fable_runner.system.toml import Path, Statement, dotted, literal, lookup, sections, split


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

    def set(self, path: Path, value: Any, before: Statement | None = None) -> None:
        """Sets a key where it is written, or adds it. A new table goes `before` a statement."""
        holder = self.holder(path)
        if holder:
            self._set_within(holder, path, value)
            return
        for statement in self.statements:
            if len(statement.key) > 1 and statement.path[:-1] == path[:-1]:  # dotted keys, so no header may follow
                self._add_after(statement, (*statement.key[:-1], path[-1]), value)
                return
        for section in sections(self.statements):
            if section[0].table == path[:-1]:
                self._add_after(section[-1], path[-1:], value)
                return
        self.append(self.newline + self.table(f"[{dotted(path[:-1])}]", {path[-1]: value}), before)

    def holder(self, path: Path) -> Statement | None:
        """The statement whose value is the one at `path`, or has it inside."""
        return next((each for each in self.statements if each.key and each.path == path[: len(each.path)]), None)

    def _set_within(self, holder: Statement, path: Path, value: Any) -> None:
        start, end = holder.value_span
        if holder.path != path:
            whole = table = copy.deepcopy(lookup(self.data, holder.path))
            for name in path[len(holder.path) : -1]:
                table = table.setdefault(name, {}) if isinstance(table, dict) else None
            may_have_comments = "\n" in holder.text[start:end]
            if may_have_comments or not isinstance(table, dict):
                raise self._written_inline(holder)
            table[path[-1]] = value
            value = whole
        holder.text = holder.text[:start] + literal(value) + holder.text[end:]

    def _add_after(self, statement: Statement, key: Path, value: Any) -> None:
        if not statement.text.endswith("\n"):
            statement.text += self.newline
        statement.text += self.lines(f"{dotted(key)} = {literal(value)}")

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
        if holder := self.holder(path):
            raise self._written_inline(holder)

    def _written_inline(self, statement: Statement) -> FableError:
        return FableError(
            f"{self.name}:{statement.line}: {dotted(statement.path)} is written inline, so it cannot be "
            "edited safely. Rewrite it as tables with [headers] and run this again; nothing was changed."
        )
