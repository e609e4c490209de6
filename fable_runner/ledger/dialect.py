"""Syntax that belongs to another shell than the one which runs checks, where it would be misread."""

import re
import sys

_SINGLE_QUOTED = r"""\\.|("(?:[^"\\]|\\.)*")|'[^']*'"""
_QUOTED = r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'"""
_ESCAPED = r"\\."
_ARITHMETIC = r"\(\(.{0,200}?\)\)"
_START = r"(?:^|[;&|(!\n])[ \t]{0,20}"  # of a command
_CMDLET = (
    r"(?:Get|Set|New|Remove|Test|Select|Where|ForEach|Invoke|Write|Out|Measure|Compare|Start|Import|Convert\w*)"
    r"-[A-Z]\w+"
)
_FROM_POWERSHELL = {
    rf"{_START}{_CMDLET}": "a cmdlet is PowerShell's; put it in a script, and run that with `pwsh -File`",
    r"\$env:\w|\$LASTEXITCODE|> ?\$null": "that variable is PowerShell's; put it in a script for `pwsh -File`",
}

# These expand between double quotes too.
_ZSH_EXPANSIONS = {
    r"\$\{?pipestatus\b": "`$pipestatus` is zsh's; remove it, and end the command with the pipeline",
    r"\$\{[(=~^]": "`${(flags)name}` is zsh's; write `$name`",
    r"\$\{\w+:[htre]\}|\$\w+:[htre]\b": "`$name:t` and its kin are zsh's; use `basename` or `dirname`",
}
_ZSH_WORDS = {
    rf"{_START}(?:un)?setopt ": "`setopt` is zsh's; remove it, or use `set -o`",
    rf"{_START}(?:noglob|autoload|zmodload|emulate|whence) ": "that builtin is zsh's; remove it",
    r"\*[\w.]{0,40}\([.@/^NDom\[\]\d,+-]{1,20}\)": "a glob qualifier such as `*(.)` is zsh's; use `find`",
    r"\*\*\*/|<\d*-\d*>": "that glob is zsh's; use `find`",
    r"\s=\(": "`=(command)` is zsh's; write `<(command)`",
    r"(?<!&)&[!|](?:\s|$)": "`&!` and `&|` are zsh's; write `&`",
}
_NO_GLOBSTAR = "`**/` would match only one level; name the folder, as in `grep -r --include='*.py'`, or use `find`"
# Bash before version 4 has no such option.
GLOBSTAR = 'shopt -s globstar 2>/dev/null || { echo "this Bash cannot expand **/; use find" >&2; exit 126; }; '

_CMD_QUOTED = r'"[^"]*"|\^.'
_CMD_START = r"(?:^|[&|(])[ \t]{0,20}"
_NO_DOLLAR = "`$` expands nothing; write %NAME%, or put the command in a script"
_NOT_CMD = {
    r"\n": "only its first line would run; join the lines with &&",
    rf"{_CMD_START}(?!\s|(?i:set|path|for) )[^&|(;]*;": "`;` does not end a command; write && in its place",
    r"(?:^|[\s=])'[^']*'": "single quotes do not quote; use double quotes",
    r"(?<![\w\\])\$[A-Za-z_{(?]": _NO_DOLLAR,
    rf"{_CMD_START}!\s": "`!` does not negate; put the test in a script that exits 1 when it fails",
    rf"{_CMD_START}\w+=": '`NAME=value command` sets nothing; write `set "NAME=value" && command`',
    rf"{_CMD_START}\.\.?/": "a program's path needs backslashes; write `.\\name`",
    r"> ?/dev/null": "there is no /dev/null; write `>nul`",
    rf"{_CMD_START}(?:export|source) ": "`export` and `source` do not exist; use `set` and `call`",
}
_QUOTED_VARIABLE = r'"\$(?:env:\w|\{?[A-Z_]{2})'
# Its script reaches to the next & or |, and is for that shell to read.
_OTHER_SHELL = r"(?i)\b(?:pwsh|powershell|bash|sh)(?:\.exe)? [^&|]{0,80}?-(?:l?c|command) [^&|]*"


def foreign_syntax(script: str, shell: str) -> str | None:
    """What `shell` would misread in the script, and the fix."""
    if shell == "cmd":
        return _foreign_to_cmd(script)
    if shell not in ("bash", "sh", "dash"):
        return None
    code = script.partition("<<")[0]  # a here-document holds another language
    code = re.sub(_ARITHMETIC, "_", code)
    expanded = re.sub(_SINGLE_QUOTED, lambda quoted: re.sub(_ESCAPED, "_", quoted[1] or "_"), code)
    if re.search(r"\benv=|\bfor env ", code):  # then `app-$env:latest` is Bash's own
        code = code.replace("$env:", "_")
    fix = _first_fix(_ZSH_WORDS | _FROM_POWERSHELL, _unquoted(code)) or _first_fix(_ZSH_EXPANSIONS, expanded)
    if fix:
        return fix
    if re.search(r"\$\{?status\b", expanded) and not re.search(r"\bstatus=|\b(read|for) .{0,40}status\b", expanded):
        return "`$status` is zsh's; write `$?`"
    has_globstar = shell == "bash" and sys.platform != "darwin"
    if needs_globstar(script) and not has_globstar:
        return _NO_GLOBSTAR
    return None


def needs_globstar(script: str) -> bool:
    """In `--include=**/a.py` the pattern matches no file, so that it reaches the program as written."""
    words = _unquoted(script.partition("<<")[0]).split()
    return any("**/" in word and not word.startswith("-") for word in words)


def _foreign_to_cmd(script: str) -> str | None:
    unquoted = re.sub(_CMD_QUOTED, "_", script.strip())
    unquoted = re.sub(r"(?i)\bin ?\('[^']*'\)", "_", unquoted)  # `for /f` takes its command in single quotes
    unquoted, other_shells = re.subn(_OTHER_SHELL, "_", unquoted)
    fix = _first_fix(_FROM_POWERSHELL | _NOT_CMD, unquoted)
    if not fix and not other_shells and re.search(_QUOTED_VARIABLE, script):
        return _NO_DOLLAR
    return fix


def _unquoted(script: str) -> str:
    return re.sub(_QUOTED, "_", script)


def _first_fix(fixes: dict[str, str], text: str) -> str | None:
    return next((fix for pattern, fix in fixes.items() if re.search(pattern, text)), None)
