"""Notices that a check in a copy ran Git, whose answers there are not the project's: all its work is committed."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress

from fable_runner.codex.permissions import Rights
from fable_runner.proof.check import Result


def traced(run: Callable[[Mapping[str, str]], Result], rights: Rights) -> Result:
    """`run` takes more variables."""
    if not rights.caches.folder or rights.listed_profiles:  # there is nowhere for Git to write
        return run({})._replace(may_have_run_git=True)
    trace = os.path.join(rights.caches.folder, f"git-trace-{os.urandom(8).hex()}")
    try:
        result = run({"GIT_TRACE2": trace})
        return result._replace(may_have_run_git=os.path.lexists(trace))
    finally:
        with suppress(OSError):
            os.unlink(trace)
