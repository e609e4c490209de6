"""Every change to a run's state. A live run and a replayed journal both go through here."""

from collections import Counter

from fable_runner.run import events as e
from fable_runner.run.state import (
    Baseline,
    Challenge,
    Phase,
    Rework,
    Run,
    Span,
    Status,
    StatusChange,
    TaskState,
    Thread,
)
from fable_runner.workspace.checkout import CheckoutEvent, MergeEnded, WorktreeOpened, apply_to_checkout
from fable_runner.workspace.edit_events import Edit, EditEvent, apply_to_edits


def apply_to_task(run: Run, task_id: str, event: e.TaskEvent, at: float) -> None:
    before = run.tasks[task_id]
    after = run.tasks[task_id] = apply(before, event, at)
    run.at_work += after.is_at_work - before.is_at_work
    run.most_at_work = max(run.most_at_work, run.at_work)
    run.tokens += after.tokens - before.tokens
    _advance(run, StatusChange(at, task_id, before.status, after.status))


def apply_to_run(run: Run, event: e.RunEvent, at: float) -> None:
    before = run.status
    match event:
        case e.RunResumed():
            run.status = Status.RUNNING
            run.error = None
        case e.RoundBroken(cause):
            run.error = cause
        case e.RunEnded(status, error):
            run.status = status
            run.error = error
    _advance(run, StatusChange(at, None, before, run.status))


def _advance(run: Run, change: StatusChange) -> None:
    run.sequence += 1
    run.updated = change.at
    if change.before is not change.after:
        run.history.append(change)


def apply(state: TaskState, event: e.TaskEvent, at: float) -> TaskState:
    if isinstance(event, e.ProgressEvent):
        return _progress(state, event, at)
    if isinstance(event, e.EndEvent):
        return _end(state, event, at)
    if isinstance(event, e.RoundEvent):
        return _round(state, event, at)
    if isinstance(event, e.ThreadEvent):
        return _thread(state, event)
    if isinstance(event, e.FactEvent):
        return _fact(state, event)
    if isinstance(event, EditEvent):
        return state._replace(edits=apply_to_edits(state.edits, event))
    return _checkout(state, event)


def _progress(state: TaskState, event: e.ProgressEvent, at: float) -> TaskState:
    match event:
        case e.Started():
            # Trouble's details were never saved, so whatever met it is done again.
            state = state._replace(status=Status.RUNNING, phase=Phase.PREPARING, trouble=None, error=None, back_offs=0)
            return _open_span(state._replace(resets_at=None, is_at_work=True), at)
        case e.Prepared():
            # A passing check does not answer findings, so even a retry asks first.
            is_answered = state.answered and not state.rework.is_unanswered
            return state._replace(phase=Phase.CHECKING if is_answered else Phase.ASKING, began=state.began or at)
        case e.AttemptBegan(model):
            return _next_attempt(state._replace(model=model, tries=state.tries + 1), at)
        case e.SentBack():
            return _next_attempt(state._replace(sent_back=True), at)
        case e.Overtaken():
            return state._replace(sent_back=False)
        case e.Challenged():
            return _next_attempt(state._replace(challenge=Challenge.OPEN), at)
        case e.Questioned():
            # Its files are no longer reserved, as in a back-off.
            return state._replace(phase=Phase.BLOCKED, worked=True, sent_back=False)
        case e.Answered(verdict):
            if state.challenge is Challenge.OPEN:
                state = state._replace(challenge=Challenge.USED)
            state = _with_verdict(state, verdict)._replace(rework=state.rework._replace(is_unanswered=False))
            return state._replace(phase=Phase.CHECKING, worked=True, answered=True, verdict=verdict, question=None)
        case e.CheckPassed():
            return state._replace(phase=Phase.LANDING, is_at_work=False)
        case e.MetTrouble(trouble):
            return state._replace(trouble=trouble)


def _end(state: TaskState, event: e.EndEvent, at: float) -> TaskState:
    match event:
        case e.Completed():
            landing = state.checkout.landing if state.checkout else None
            if landing and landing.before != landing.after:
                state = state._replace(edits=(*state.edits, Edit(landing.before, landing.after)))
            # If the final check reopens it, it starts from the project as that is then.
            state = state._replace(phase=Phase.DONE, checkout=None, baseline=None, rework=Rework(state.rework.rounds))
            return _stop(state, Status.COMPLETED, None, at)
        case e.Failed(cause):
            return _stop(state._replace(phase=Phase.FAILED), Status.FAILED, cause, at)
        case e.Halted(cause, resets_at):
            return _stop(state._replace(resets_at=resets_at), Status.FAILED, cause, at)
        case e.Blocked(question):
            return _stop(state._replace(question=question), Status.BLOCKED, None, at)
        case e.Paused(stopped_at):
            return _stop(state, Status.PENDING, None, stopped_at)
        case e.Skipped(reason):
            return _stop(state, Status.SKIPPED, reason, at)
        case e.Cancelled(reason):
            return _stop(state, Status.CANCELLED, reason, at)
        case e.Requeued():
            return state._replace(status=Status.PENDING, error=None)
        case e.Retried():
            # The person may have fixed a worker's fault, so its check comes first. A reader is asked afresh.
            state = _start_over(state, has_work=state.role == "worker" and state.worked)
            if state.role == "verifier":
                verdicts = state.verdicts._replace(rounds_before_retry=state.verdicts.rounds)
                state = _fresh_verifier(state)._replace(verdicts=verdicts)
            return state._replace(status=Status.PENDING, phase=Phase.NEW, error=None)


def _round(state: TaskState, event: e.RoundEvent, at: float) -> TaskState:
    match event:
        case e.SentFindings():
            verdicts = state.verdicts._replace(rounds=state.verdicts.rounds + 1)
            state = _fresh_verifier(state)._replace(phase=Phase.NEW, verdicts=verdicts)
            return _stop(state, Status.PENDING, None, at)
        case e.Recalled(verifier, number):
            state = state._replace(rework=state.rework._replace(rounds={**state.rework.rounds, verifier: number}))
            state = _with_findings_of(state, verifier) if state.role == "worker" else _fresh_verifier(state)
            if state.status is Status.COMPLETED:
                return state._replace(status=Status.PENDING, phase=Phase.NEW)
            return state


def _with_verdict(state: TaskState, verdict: str | None) -> TaskState:
    if verdict is None:
        return state
    verdicts = state.verdicts._replace(objects=verdict == "fail")
    if verdicts.objects and state.thread.id:
        verdicts = verdicts._replace(threads=(*verdicts.threads, state.thread.id))
    return state._replace(verdicts=verdicts)


def _fresh_verifier(state: TaskState) -> TaskState:
    """On its old thread it would be pressed to give in, or to hold to what it said."""
    return _start_over(state, has_work=False)._replace(thread=Thread())


def _with_findings_of(state: TaskState, verifier: str) -> TaskState:
    """The worker keeps its thread and its earlier edits, and gets its attempts anew."""
    verifiers = tuple(dict.fromkeys([*state.rework.verifiers, verifier]))
    rework = state.rework._replace(verifiers=verifiers, is_unanswered=True)
    return _start_over(state, has_work=True)._replace(answered=False, rework=rework)


def _thread(state: TaskState, event: e.ThreadEvent) -> TaskState:
    thread = state.thread
    match event:
        case e.ThreadStarted(thread_id):
            return state._replace(thread=thread._replace(id=thread_id, tokens=0))
        case e.ModelActed():
            return state._replace(thread=thread._replace(briefed=True), worked=True)
        case e.TurnEnded():
            return _count_turn(state, event)
        case e.ThreadLost():
            return state._replace(thread=Thread())
        case e.Postponed(until):
            # Its files are no longer reserved while it waits, so another conflict would not be its fault.
            return state._replace(not_before=until, back_offs=state.back_offs + 1, sent_back=False, is_at_work=False)


def _fact(state: TaskState, event: e.FactEvent) -> TaskState:
    match event:
        case e.ProcessStarted(pid, identity):
            is_asked = state.phase is Phase.ASKING  # a task that had waited has its slot back by now
            return state._replace(process=(pid, identity), is_at_work=state.is_at_work or is_asked)
        case e.AcceptanceRan(exit_code):
            return _with_last_span(state, state.spans[-1]._replace(acceptance_exit=exit_code))
        case e.Noted(text):
            return state._replace(notes=(*state.notes, text))
        case e.BaselineTaken(protected_tree, named_files):
            return state._replace(baseline=Baseline(protected_tree, named_files))
        case e.ProtectedLeft(tree):
            return state._replace(baseline=state.baseline and state.baseline._replace(tree_as_left=tree))
        case e.CheckWrote(paths):
            return state._replace(check_outputs=tuple(sorted({*state.check_outputs, *paths})))
        case e.Compared(conclusion, changed_tests):
            return state._replace(conclusion=conclusion, changed_tests=changed_tests)
        case e.Judged(doubt):
            return state._replace(doubt=doubt)


def _checkout(state: TaskState, event: CheckoutEvent) -> TaskState:
    if isinstance(event, WorktreeOpened) and state.checkout:  # the last one was deleted, with the card's work in it
        state = _start_over(state, has_work=False)
    if isinstance(event, WorktreeOpened):
        state = state._replace(began=0)
    if isinstance(event, WorktreeOpened | MergeEnded):  # what others landed in protected files is not its doing
        state = state._replace(baseline=None)
    return state._replace(checkout=apply_to_checkout(state.checkout, event))


def _start_over(state: TaskState, has_work: bool) -> TaskState:
    thread = state.thread._replace(briefed=state.thread.briefed and has_work)
    if state.challenge is Challenge.OPEN:  # it never answered
        state = state._replace(challenge=Challenge.UNUSED)
    return state._replace(tries=0, sent_back=False, answered=has_work, thread=thread)


def _next_attempt(state: TaskState, at: float) -> TaskState:
    state = state._replace(phase=Phase.ASKING, trouble=None, attempts=state.attempts + 1, answered=False, back_offs=0)
    span = state.spans[-1]
    if span.codex_exit is not None:
        return _open_span(state, at)
    # A span was opened when the task started, and its first turn belongs to that.
    return _with_last_span(state, span._replace(attempt=state.attempts, model=state.model))


def _count_turn(state: TaskState, turn: e.TurnEnded) -> TaskState:
    thread = state.thread
    spent = max(turn.thread_tokens - thread.tokens, 0)
    span = state.spans[-1]
    state = _with_last_span(state, span._replace(tokens=span.tokens + spent, codex_exit=turn.exit_code))
    return state._replace(
        thread=Thread(thread.id, thread.briefed or turn.prompt_arrived, thread.tokens + spent),
        tokens=state.tokens + spent,
        event_types=dict(Counter(state.event_types) + Counter(turn.event_types)),
    )


def _stop(state: TaskState, status: Status, error: str | None, at: float) -> TaskState:
    return _close_span(state, at)._replace(status=status, error=error, process=None, is_at_work=False)


def _open_span(state: TaskState, at: float) -> TaskState:
    state = _close_span(state, at)
    return state._replace(spans=(*state.spans, Span(state.attempts, state.model, at)))


def _close_span(state: TaskState, at: float) -> TaskState:
    if not state.spans or state.spans[-1].ended:
        return state
    return _with_last_span(state, state.spans[-1]._replace(ended=at))


def _with_last_span(state: TaskState, span: Span) -> TaskState:
    return state._replace(spans=(*state.spans[:-1], span))
