"""Builds each task's steps from the parts that a live run shares."""

from fable_runner.plan.ready import Lane
from fable_runner.plan.tasks import Plan, Task
from fable_runner.proof.company import Company
from fable_runner.proof.protected import ProtectedFiles
from fable_runner.run import prompts
from fable_runner.run.cards import Cards
from fable_runner.run.children import Children, ChildSettings
from fable_runner.run.closing import FinalCheck
from fable_runner.run.comparing import Comparing
from fable_runner.run.conversation import Conversation
from fable_runner.run.copy_checks import CopyChecks, Job
from fable_runner.run.display import Display
from fable_runner.run.earlier_runs import EarlierRuns
from fable_runner.run.handoff import Handoffs
from fable_runner.run.merge_queue import MergeQueue
from fable_runner.run.place import Place
from fable_runner.run.protection import Protection
from fable_runner.run.recorder import Recorder, TaskLog
from fable_runner.run.reviews import Reviews
from fable_runner.run.slots import Slots
from fable_runner.run.steps import Steps
from fable_runner.run.workspaces import Workspaces
from fable_runner.system.files import write_atomic
from fable_runner.workspace.isolated import Isolated
from fable_runner.workspace.protocol import Workspace


class Wiring:
    def __init__(
        self,
        workspaces: Workspaces,
        plan: Plan,
        settings: ChildSettings,
        recorder: Recorder,
        cards: Cards,
        display: Display,
    ) -> None:
        self._workspaces = workspaces
        self._repository = workspaces.repository
        self._plan = plan
        has_company = plan.jobs > 1 and len(plan.tasks) > 1
        self._settings = settings._replace(company=Company(settings.supervisor.check) if has_company else None)
        self._recorder = recorder
        self._cards = cards
        self._display = display
        self.slots = Slots(plan.jobs, settings.supervisor.check)
        self._queues: dict[str, MergeQueue] = {}
        self._copy_checks: dict[str, CopyChecks] = {}
        self._earlier_runs = EarlierRuns(self._repository.root, workspaces.store)
        self._handoffs = Handoffs(plan.tasks, recorder.run, settings.codex)
        self._reviews = Reviews(plan.tasks, recorder, self._handoffs, display)
        self._schema_file = str(recorder.folder.digest.with_name("verdict.schema.json"))

    def open(self) -> None:
        """Makes the files that tasks share."""
        if any(task.role == "verifier" for task in self._plan.tasks):
            write_atomic(self._schema_file, prompts.VERDICT_SCHEMA.encode(), durable=False)

    def lane(self, task: Task) -> Lane:
        return None if self._plan.isolate else self._workspaces.top(task)

    def steps_for(self, task: Task) -> Steps:
        log = TaskLog(self._recorder, task.id)
        children = Children(self._settings, log)
        workspace = self._workspaces.for_task(task, log, self._settings.supervisor.check)
        return Steps(
            task=task,
            ladder=self._plan.ladder(task),
            setup=self._plan.setup,
            log=log,
            workspace=workspace,
            children=children,
            conversation=self._conversation(task, log, children),
            protect=lambda: self._protection(task, log, workspace),
            comparing=self._comparing(task, log, workspace) if task.writes else None,
            place=self._place(task, log, workspace) if isinstance(workspace, Isolated) else None,
            cards=self._cards,
            reviews=self._reviews,
            display=self._display,
        )

    def final_check(self) -> FinalCheck:
        return FinalCheck(
            self._workspaces, self._plan, self._settings, self._recorder, self._cards, self._display, self.copy_checks
        )

    def copy_checks(self, top: str) -> CopyChecks:
        if top not in self._copy_checks:
            copies = self._workspaces.trial_copies(top)
            plan = self._plan
            self._copy_checks[top] = CopyChecks(copies, self._settings, self._recorder, plan.setup, plan.jobs)
        return self._copy_checks[top]

    def _place(self, task: Task, log: TaskLog, workspace: Isolated) -> Place:
        top = workspace.location.top
        checks = self.copy_checks(top)
        if top not in self._queues:
            self._queues[top] = MergeQueue(self._workspaces.project(top), checks, self._settings.supervisor.check)
        job = Job(task.check, workspace.location.folder, task.id)
        return Place(job, workspace, log, self._queues[top], checks, self.slots)

    def _conversation(self, task: Task, log: TaskLog, children: Children) -> Conversation:
        schema_file = self._schema_file if task.role == "verifier" else None
        prompt = self._plan.prompts[task.prompt]
        return Conversation(task, prompt, schema_file, log, children, self._handoffs, self._cards, self._display)

    def _comparing(self, task: Task, log: TaskLog, workspace: Workspace) -> Comparing:
        return Comparing(
            task=task,
            location=workspace.location,
            ledger_folder=self._repository.locate(self._repository.within).folder,
            plan=self._plan,
            log=log,
            settings=self._settings,
            copies=self._workspaces.trial_copies(workspace.location.top),
            cards=self._cards,
            earlier_runs=self._earlier_runs,
        )

    def _protection(self, task: Task, log: TaskLog, workspace: Workspace) -> Protection:
        is_denied = self._workspaces.denies(self._workspaces.top(task))
        files = ProtectedFiles(workspace.top, workspace.folder, task.protect, self._workspaces.store, is_denied)
        is_in_the_project = workspace.top == self._repository.top
        return Protection(task, log, files, self._repository.root if is_in_the_project else None)
