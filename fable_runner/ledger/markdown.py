"""The little Markdown that a ledger needs. Hooks parse ledgers, so this does without `re`."""

INVISIBLE = "\ufeff\u200b\u2060"
SPACES = " \t\xa0\u2002\u2003\u2009\u202f\u3000" + INVISIBLE
BULLETS = "-*+•–—·－"
DIGITS = "0123456789"
LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def split_lines(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split at U+2028 and form feeds."""
    return [line.decode() for line in text.encode().splitlines(keepends=True)]


def indent_of(line: str) -> int:
    margin = line[: len(line) - len(line.lstrip(SPACES + ">"))].lstrip(INVISIBLE)
    return len(margin.rpartition(">")[2].removeprefix(" " * (">" in margin)).expandtabs(4))


def code_spans(line: str) -> list[tuple[int, int]]:
    """Where each `code span` starts and ends, backticks included."""
    runs = []
    start = line.find("`")
    while start >= 0:
        end = start + 1
        while line[end : end + 1] == "`":
            end += 1
        runs.append((start, end))
        start = line.find("`", end)
    closers: dict[int, int] = {}
    next_of_length: dict[int, int] = {}
    for start, end in reversed(runs):
        closers[start] = next_of_length.get(end - start, 0)
        next_of_length[end - start] = end
    spans, reached = [], 0
    for start, _ in runs:
        if start >= reached and closers[start]:
            reached = closers[start]
            spans.append((start, reached))
    return spans


def code_in(line: str, spans: list[tuple[int, int]] | None = None) -> list[str]:
    """What its code spans hold. Give `spans` if they are known."""
    return [code for start, end in spans or code_spans(line) if (code := line[start:end].strip("`").strip(SPACES))]


def mask_code(line: str) -> str:
    """The line with each code span turned into backticks, so that nothing is found inside one."""
    pieces, reached = [], 0
    for start, end in code_spans(line):
        pieces += [line[reached:start], "`" * (end - start)]
        reached = end
    return "".join(pieces) + line[reached:]


class Blocks:
    """Follows fences and comments from line to line."""

    def __init__(self) -> None:
        self.fence = ""
        self.in_comment = False
        self.inline = False  # the comment began in mid-line
        self.opened_at = 0

    def visible(self, line: str, number: int) -> str | None:
        """The line with comments blanked out, columns unchanged, or None for a line of a fenced block."""
        if self.fence:
            bare = line.strip(SPACES + ">")
            if bare.startswith(self.fence) and not bare.strip(self.fence[0]):
                self.fence = ""
            return None
        if self.in_comment and self.inline and line.lstrip(SPACES)[:2] in ("", "- ", "* ", "+ "):
            self.in_comment = False  # as in Markdown, it cannot reach past its paragraph
        if not self.in_comment and ("```" in line or "~~~" in line):
            bare = line.lstrip(SPACES + ">-*+")
            info = bare.lstrip(bare[0])
            if bare.startswith(("```", "~~~")) and bare[0] not in info:
                self.fence, self.opened_at = bare[: len(bare) - len(info)], number
                return None
        return self._blank_comments(line, number) if self.in_comment or "<!--" in line else line

    def _blank_comments(self, line: str, number: int) -> str:
        masked, pieces, reached = mask_code(line), [], 0
        while reached < len(line):
            if self.in_comment:
                found = line.find("-->", reached)
                end = found + 3 if found >= 0 else len(line)
                pieces.append("\ufeff" * (end - reached))  # not spaces, which would count as an indent
            else:
                found = masked.find("<!--", reached)
                end = found if found >= 0 else len(line)
                pieces.append(line[reached:end])
                self.opened_at, self.inline = number, bool(pieces[0].strip(SPACES))
            self.in_comment ^= found >= 0
            reached = end
        return "".join(pieces)
