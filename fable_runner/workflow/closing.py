"""The end of a run: checks finished cards against the final files, and ticks them with receipts."""

from dataclasses import replace

from fable_runner.core.box import DONE
from fable_runner.core.card import Card
from fable_runner.core.ledger import read_ledger
from fable_runner.core.round import VERIFIED, Round
from fable_runner.core.verification import Identity, Verification, identity, tick_without_command
from fable_runner.text import some
from fable_runner.workflow.acceptance import run_check
from fable_runner.workflow.context import Context, Failure, Job
from fable_runner.workflow.state import COMPLETED


def close_cards(context: Context) -> None:
    root, run = context.repository.root, context.recorder.run
    finished = [Job(context, task) for task in context.plan.tasks if run.tasks[task.id].status == COMPLETED]
    jobs: dict[Identity, Job] = {
        (j.task.card_key, j.task.card_command): j for j in finished if j.task.card_key is not None
    }
    earlier = set(context.plan.ticked_commands)  # only commands that were in the ledger before any worker ran
    if not jobs and not (earlier and finished):
        return
    context.display.tell("Checking the finished cards against the final files")
    failures: dict[Identity, Failure] = {}

    def check(cards: list[Card]) -> int:
        job = Job(context, replace(jobs.get(identity(cards[0]), finished[0]).task, workspace=context.repository.within))
        code, failure = run_check(job, cards[0].command)
        failures.update({identity(card): failure for card in cards if failure})
        return code

    now = Round(root, read_ledger(root))
    cards = [card for card in now.ledger.cards if identity(card) in jobs]
    by_argv = [card for card in cards if not card.command and card.state != DONE]
    for card in by_argv:
        if failure := run_check(jobs[identity(card)], None)[1]:
            failures[identity(card)] = failure
    verification = Verification(root, check)
    verification.run([card for card in cards if card.command and now.standing(card) != VERIFIED])
    verification.run_stale(now.ledger, lambda card: card.command in earlier or identity(card) in jobs)
    verification.recheck()
    gone = {*verification.record(), *jobs.keys() - map(identity, cards)}
    tick_without_command(root, {card.key for card in by_argv if identity(card) not in failures})

    for name, job in jobs.items():
        if name in gone:
            job.fail(Failure("its card was removed, or its acceptance changed, during the run; restore it"))
        elif failure := failures.get(name):
            job.fail(Failure(f"broken by a later change: on the final files, {failure.cause}", failure.detail))
    if reopened := [key for key, command in failures if (key, command) not in jobs]:
        context.recorder.record(
            None, error=f"reopened card {some(reopened, 200)}, which passed before this run and fails now"
        )
    Round(root, read_ledger(root)).update_seal()
