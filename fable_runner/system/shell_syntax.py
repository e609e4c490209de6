"""Reads the structure of a shell command: its lists, pipelines and compound commands, and where each one stands."""

import re

_MOST_DEPTH = 40
_BLANK = re.compile(r"(?:[ \t\r]+|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&?|;&|&(?!>)|[;|()\n]")
_REDIRECTION = re.compile(r"\d*(<<<|<<-?|&>>?|[<>]&|>[>|]|<>|[<>](?!\())")
_KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?![^\s;&|()<>])")
_FUNCTION = re.compile(r"function[ \t]+[\w-]+(?:[ \t]*\(\))?|[\w-]+[ \t]*\(\)")
_BARE_TEXT = re.compile(r"[^ \t\r\n;&|()<>'\"\\$`]+")
_QUOTED_TEXT = re.compile(r'[^"\\$`]+|\\(?![$`"\\\n])')
_SINGLE_QUOTED = re.compile(r"'([^']*)'")
_UNREAD = re.compile(r"`(?:[^`\\]|\\.)*`|\$\{[^}]*\}|\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_CLOSERS = frozenset(["", ")", "}", ";;", ";&", ";;&", "then", "elif", "else", "fi", "do", "done", "esac"])


class UnreadableError(Exception):
    """The text is not shell, or uses syntax that this parser does not know."""


class Word:
    def __init__(self, text: str, start: int) -> None:
        self.text = text  # without its quotes; expansions stay as written
        self.start = self.end = start
        self.is_literal = True


class Command:
    def __init__(self, start: int) -> None:
        self.kind = "simple"  # or the word that opens it: ( { if for while until case function
        self.start = self.end = start
        self.words: list[Word] = []
        self.inputs: list[Word] = []  # the files of its redirections
        self.outputs: list[Word] = []
        self.conditions: list[Script] = []
        self.bodies: list[Script] = []  # of a simple command, its substitutions

    @property
    def writes_file(self) -> bool:
        return bool(self.outputs)


class Pipeline:
    def __init__(self, operator: str, start: int) -> None:
        self.operator = operator  # the && or || before it, if any
        self.start = self.end = start
        self.is_negated = False
        self.stages: list[Command] = []


class Chain:
    """Pipelines joined by && and ||."""

    def __init__(self, pipelines: list[Pipeline]) -> None:
        self.pipelines = pipelines
        self.start = pipelines[0].start
        self.end = pipelines[-1].end
        self.separator = ""  # the ; & or line break after it, if any
        self.separator_at = self.end


Script = list[Chain]


def parse(text: str) -> Script:
    return _Parser(text).script_until("")


def cmd_as_posix(text: str) -> str:
    """A CMD line respelled for `parse`, with every character in its place."""
    text = re.sub(r"[;'$`#{}]", "_", text.replace("\\", "/"))
    text = re.sub(r'("[^"]*")|\^.', lambda match: match[1] or "__", text)
    return re.sub(r"(?<![&<>])&(?!&)", ";", text)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.depth = 0
        self.heredoc_ends: list[str] = []

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def peek(self) -> str:
        """The next operator or possible keyword, else the next character."""
        self.match(_BLANK)
        found = _OPERATOR.match(self.text, self.at) or _KEYWORD.match(self.text, self.at)
        if found:
            return found[0]
        return self.text[self.at : self.at + 1]

    def take(self, *tokens: str) -> str | None:
        token = self.peek()
        if token not in tokens:
            return None
        self.at += len(token)
        if token == "\n":
            self.skip_heredocs()
        return token

    def skip_heredocs(self) -> None:
        for last_line in self.heredoc_ends:
            line = None
            while line != last_line and self.at < len(self.text):
                end = self.text.find("\n", self.at) + 1 or len(self.text)
                line = self.text[self.at : end].strip("\t\n")
                self.at = end
        self.heredoc_ends = []

    def next_line_start(self) -> str:
        while self.take("\n"):
            pass
        return self.peek()

    def script(self) -> Script:
        self.depth += 1
        if self.depth > _MOST_DEPTH:
            raise UnreadableError
        chains = []
        while self.next_line_start() not in _CLOSERS:
            pipelines = [self.pipeline("")]
            while operator := self.take("&&", "||"):
                pipelines.append(self.pipeline(operator))
            chain = Chain(pipelines)
            chain.separator_at = self.at
            chain.separator = self.take(";", "&", "\n") or ""
            chains.append(chain)
            if not chain.separator:
                break
        self.depth -= 1
        return chains

    def script_until(self, closer: str) -> Script:
        script = self.script()
        if self.take(closer) is None:
            raise UnreadableError
        return script

    def pipeline(self, operator: str) -> Pipeline:
        self.next_line_start()
        pipeline = Pipeline(operator, self.at)
        self.take("time")
        pipeline.is_negated = bool(self.take("!"))
        pipeline.stages.append(self.command())
        while self.take("|", "|&"):
            pipeline.stages.append(self.command())
        pipeline.end = pipeline.stages[-1].end
        return pipeline

    def command(self) -> Command:
        self.next_line_start()
        command = Command(self.at)
        is_function = self.match(_FUNCTION)
        self.next_line_start()
        self.compound(command)
        if is_function:
            command.kind = "function"
        command.end = self.at
        while self.peek() and not _OPERATOR.match(self.text, self.at):
            if redirection := self.match(_REDIRECTION):
                self.peek()
                target = self.word(Command(self.at))
                if redirection[1] in ("<<", "<<-"):
                    self.heredoc_ends.append(target.text)
                if redirection[1].endswith(">") and not target.text.startswith("/dev/"):
                    command.outputs.append(target)
                if redirection[1] == "<" and not target.text.startswith("/dev/"):
                    command.inputs.append(target)
            elif command.kind == "simple":
                command.words.append(self.word(command))
            else:
                break
            command.end = self.at
        if command.end == command.start:
            raise UnreadableError
        return command

    def compound(self, command: Command) -> None:
        if self.text.startswith("((", self.at):
            command.words.append(Word("((", self.at))
            self.skip_brackets()
        elif self.take("[["):
            command.words.append(Word("[[", command.start))
            self.skip_words_until("]]", command)
        else:
            command.kind = self.take("(", "{", "if", "for", "while", "until", "case") or "simple"
        match command.kind:
            case "(":
                command.bodies.append(self.script_until(")"))
            case "{":
                command.bodies.append(self.script_until("}"))
            case "if":
                while not command.conditions or self.take("elif"):
                    command.conditions.append(self.script_until("then"))
                    command.bodies.append(self.script())
                self.take("else")
                command.bodies.append(self.script_until("fi"))
            case "for":
                self.skip_words_until("do")
                command.bodies.append(self.script_until("done"))
            case "while" | "until":
                command.conditions.append(self.script_until("do"))
                command.bodies.append(self.script_until("done"))
            case "case":
                self.skip_words_until("in")
                while self.next_line_start() != "esac":
                    self.skip_words_until(")")
                    command.bodies.append(self.script())
                    self.take(";;", ";&", ";;&")
                self.take("esac")

    def skip_words_until(self, closer: str, owner: Command | None = None) -> None:
        """The owner keeps their substitutions."""
        while not self.take(closer):
            if not (self.match(_OPERATOR) or self.match(_REDIRECTION)):
                self.word(owner or Command(self.at))

    def skip_brackets(self) -> None:
        depth = 0
        for index in range(self.at, len(self.text)):
            depth += {"(": 1, ")": -1}.get(self.text[index], 0)
            if depth == 0:
                self.at = index + 1
                return
        raise UnreadableError

    def word(self, command: Command) -> Word:
        word = Word("", self.at)
        parts = []
        is_quoted = False
        while True:
            start = self.at
            if is_quoted and self.match(_QUOTED_TEXT):
                parts.append(self.text[start : self.at])
            elif self.match(_BARE_TEXT):
                parts.append(self.text[start : self.at])
                if self.text.startswith("=(", self.at - 1):
                    self.skip_brackets()
            elif quoted := self.match(_SINGLE_QUOTED):
                parts.append(quoted[1])
            elif self.text.startswith('"', start):
                is_quoted = not is_quoted
                self.at += 1
            elif self.text.startswith("\\", start):
                parts.append(self.text[start + 1 : start + 2].strip("\n"))
                self.at = min(start + 2, len(self.text))
            elif self.text.startswith(("$", "`", "<(", ">("), start):
                self.expansion(command, is_quoted)
                parts.append(self.text[start : self.at])
                word.is_literal = False
            else:
                break
        if is_quoted or self.at == word.start:
            raise UnreadableError
        word.text = "".join(parts)
        word.end = self.at
        return word

    def expansion(self, command: Command, is_quoted: bool) -> None:
        opening = self.text[self.at : self.at + 3]
        if opening == "$((":
            self.at += 1
            self.skip_brackets()
        elif opening.startswith(("$(", "<(", ">(")):
            self.at += 2
            command.bodies.append(self.script_until(")"))
        elif opening.startswith(("`", "${")) or (opening.startswith("$'") and not is_quoted):
            if not self.match(_UNREAD):
                raise UnreadableError
        else:
            self.at += 1
