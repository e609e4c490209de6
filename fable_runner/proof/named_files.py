"""The files that a check names. A card that edits one may have bent its own check."""

import os
import re

from fable_runner.ledger.exit_status import Check
from fable_runner.system.files import content_digest

_QUOTED = re.compile(r"""(?<=["'])[^"']+(?=["'])""")
_BETWEEN_WORDS = re.compile(r"""[\s"'=;&|<>()]+|::""")
_PYTHON_MODULE = re.compile(r"\w+(\.\w+){0,9}")


def digests(check: Check, folder: str) -> dict[str, str]:
    names = (name for name in dict.fromkeys(_candidates(check)) if not os.path.isabs(name))
    paths = {name: os.path.join(folder, name) for name in names}
    return {name: content_digest(path) for name, path in paths.items() if os.path.isfile(path)}


def _candidates(check: Check) -> list[str]:
    if isinstance(check, str):
        words = [*_QUOTED.findall(check), *_BETWEEN_WORDS.split(check)]
    else:
        words = [*check, *(word for argument in check for word in _BETWEEN_WORDS.split(argument))]
    modules = [word.split(".") for word in words if _PYTHON_MODULE.fullmatch(word)]
    # `a.b.C` may be a class in a/b.py.
    return words + ["/".join(parts[:length]) + ".py" for parts in modules for length in range(1, len(parts) + 1)]
