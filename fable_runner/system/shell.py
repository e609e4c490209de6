"""Finding programs, and writing command lines for people and models to type."""

import os
import sys

from fable_runner import places

_BARE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:")
# PowerShell or CMD acts on these even between double quotes.
WINDOWS_SPECIAL = frozenset('$`%!"“”„')


def find_program(name: str, outside: str | None = None) -> str | None:
    """Looks on PATH, but never in the current folder or under `outside`, where a project could plant one."""
    endings = (".exe", ".cmd") if sys.platform == "win32" and not name.lower().endswith((".exe", ".cmd")) else ("",)
    for folder in os.get_exec_path():
        if not os.path.isabs(folder) or (outside and is_inside(folder, outside)):
            continue
        for ending in endings:
            path = os.path.join(folder, name + ending)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None


def is_inside(path: str, folder: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


def check_shell() -> str:
    """The name of the shell that runs checks, which is often not the model's own."""
    if sys.platform == "win32":
        return "CMD"
    return "Bash" if os.path.exists("/bin/bash") else "sh"


def shell_argv(command: str) -> list[str]:
    if sys.platform == "win32":
        # CMD does not parse its arguments as other programs do, so no argv can carry a command to it intact.
        relay = "import subprocess,sys;sys.exit(subprocess.call(sys.argv[1],shell=True))"
        return [sys.executable, "-I", "-S", "-c", relay, command]
    # People and models write for Bash. Debian's sh runs `check &>log` in the background, so that it always passes.
    return ["/bin/bash", "--norc", "-c", command] if check_shell() == "Bash" else ["/bin/sh", "-c", command]


def posix_word(word: str) -> str:
    return word if word and _BARE.issuperset(word) else "'" + word.replace("'", "'\"'\"'") + "'"


def windows_program(path: str) -> str:
    """A first word that both PowerShell and CMD run. To PowerShell, one that starts with a quote is a string."""
    if _BARE.issuperset(path.replace("\\", "/")):
        return path
    return f'{path[:3]}"{path[3:]}"' if path[1:3] == ":\\" and WINDOWS_SPECIAL.isdisjoint(path) else "py -3"


def word(text: str) -> str:
    """One argument, quoted for the shell that Codex gives the model."""
    if sys.platform != "win32" or _BARE.issuperset(text):
        return posix_word(text)
    if WINDOWS_SPECIAL.isdisjoint(text):
        return f'"{text}"'
    return "'" + "".join(c * 2 if c in "'‘’" else c for c in text) + "'"


def python_word() -> str:
    return windows_program(sys.executable) if sys.platform == "win32" else word(sys.executable)


def redirected(argv: list[str], path: str) -> str:
    """A command line that saves a program's output byte for byte."""
    command = " ".join(map(word, argv))
    if sys.platform != "win32":
        return f"{command} > {word(path)}"
    # Windows PowerShell's `>` writes UTF-16.
    save = "import subprocess,sys;sys.exit(subprocess.call(sys.argv[2:],stdout=open(sys.argv[1],'wb')))"
    return f'{python_word()} -I -c "{save}" {word(path)} {command}'


def appended(line: str, path: str) -> str:
    """A command line that adds a line to a file, whose last line may lack its end."""
    if sys.platform != "win32":
        return f"printf '\\n%s\\n' {word(line)} >> {word(path)}"
    add = "import sys;print(chr(10)+sys.argv[1],file=open(sys.argv[2],'a',encoding='utf-8'))"
    return f'{python_word()} -I -c "{add}" {word(line)} {word(path)}'


def in_folder(command: str, folder: str) -> str:
    if folder == ".":
        return command
    return (
        f"pushd {word(folder)} && {command} && popd" if sys.platform == "win32" else f"(cd {word(folder)} && {command})"
    )


def with_path(folder: str) -> str:
    """A command line that puts a folder first on PATH."""
    if sys.platform == "win32":
        return f"$env:PATH = '{folder.replace(chr(39), chr(39) * 2)};' + $env:PATH"
    return f'export PATH={word(folder)}:"$PATH"'


def tool_command() -> str:
    """How to run this tool from any folder."""
    python = python_word()
    if sys.platform == "win32" and "MSYSTEM" in os.environ:  # Git Bash drops backslashes, and PowerShell takes either
        python = python.replace("\\", "/")
    if places.bundle() != os.path.dirname(places.package()):
        return "fable-mode" if find_program("fable-mode") else f"{python} -m fable_runner"
    return f"{python} {word(os.path.join(places.bundle(), 'scripts', 'fable.py'))}"
