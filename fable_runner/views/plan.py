"""A plan, before it runs."""

from fable_runner.plan.ready import ReadyQueue
from fable_runner.plan.tasks import Plan
from fable_runner.proof.check import describe
from fable_runner.text import count, plain


def plan_header(plan: Plan, configured: bool) -> list[str]:
    how = ", each worker in its own worktree" if plan.isolate else ""
    lines = [f"{count(len(plan.tasks), 'card')}, at most {plan.jobs} at once{how}. ROUTING: {plan.routing}"]
    if configured:
        model = f"your configured model, {plan.models['lead']}" if plan.models["lead"] else "Codex's default model"
        lines.append(f"The ledger has no MODELS line, so lead, fast and economy are all {model}.")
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
    return lines
