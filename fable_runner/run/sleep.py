"""`--wait`: sleeping through a usage limit. The runner keeps its locks, so the run stays its own."""

import time

from fable_runner.run import limits, recovery
from fable_runner.run.display import Display
from fable_runner.run.events import RunEnded, RunResumed
from fable_runner.run.recorder import Recorder
from fable_runner.run.state import Status
from fable_runner.system.process import Supervisor

TICK_SECONDS = 0.2


def until_the_reset(recorder: Recorder, supervisor: Supervisor, display: Display, passes: int) -> bool:
    """Says whether to go on. If not, the run is left stopped or cancelled. `passes` is as for `limits.wake_time`."""
    wakes_at = limits.wake_time(recorder.run, passes, time.time())
    if wakes_at is None:
        return True
    stopped = RunEnded(Status.STOPPED, recorder.run.error)
    recorder.emit_for_run(stopped)  # after a kill it is still marked as running, and `is_waiting` needs the change
    recorder.emit_for_run(RunResumed())
    display.sleeping(wakes_at)
    while not supervisor.stopping:
        if recorder.folder.cancel_request.exists():
            recovery.cancel_unfinished(recorder)
            return False
        if time.time() >= wakes_at:  # the wall clock, since the limit ends while the machine sleeps too
            return True
        recorder.snapshot_if_due()
        display.refresh()
        time.sleep(TICK_SECONDS)
    recorder.emit_for_run(stopped)
    return False
