"""A plan, before it runs."""

from fable_runner.codex.permissions import Rights
from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Plan
from fable_runner.proof.check import describe
from fable_runner.text import count, plain


def plan_header(plan: Plan, configured: bool) -> list[str]:
    how = ", each worker in its own worktree" if plan.isolate else ""
    lines = [f"{count(len(plan.tasks), 'card')}, at most {plan.jobs} at once{how}. ROUTING: {plan.routing}"]
    if plan.commit:
        lines.append("Each finished card gets a commit. The worktrees keep your own edits out of it.")
    if configured:
        model = f"your configured model, {plan.models['lead']}" if plan.models["lead"] else "Codex's default model"
        lines.append(f"The ledger has no MODELS line, so lead, fast and economy are all {model}.")
    return lines


def rights_lines(plan: Plan, rights: Rights) -> list[str]:
    lines = []
    if plan.profile:
        lines.append(f"Codex runs with the profile {plan.profile}.")
    if rights.profile:
        lines.append(f'Cards and checks keep to the permission profile "{plain(rights.profile.name)}".')
    if rights.adds_write:
        lines.append("It grants no write in this project, so workers and checks get their folder and the temp folder.")
    return lines


def plan_lines(plan: Plan) -> list[str]:
    """In the order in which the cards would start, one at a time."""
    queue = ReadyQueue(plan.tasks, set(), {task.id for task in plan.tasks}, lambda task: None)
    width = max(len(task.id) for task in plan.tasks)
    model_width = max(len(plan.model_for(task)) for task in plan.tasks)
    lines = []
    while task := queue.take():
        after = f"  (after {', '.join(task.depends_on)})" if task.depends_on else ""
        model = plan.model_for(task) or "default"
        check = plain(describe(task.check))
        lines.append(f"  {task.id:<{width}}  {task.role:<8}  {model:<{model_width}}  $ {check}{after}")
        queue.release(task, completed=True)
    if plan.suite:
        lines.append(f"  SUITE, once no card is open: $ {plain(plan.suite)}")
    return lines
