"""A run's attempts and dependencies over time, as SVG."""

import math
from html import escape

from fable_runner.plan.graph import in_order
from fable_runner.run.state import Run, Span, TaskState
from fable_runner.text import clip, plain
from fable_runner.views.run import clock, duration

WIDTH, LABELS, MARGIN, TOP = 1040, 300, 24, 26
_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)


def critical_path(run: Run) -> list[str]:
    """The chain of dependent cards that took longest."""
    now = clock(run)
    total: dict[str, float] = {}
    before: dict[str, str | None] = {}
    for name in in_order({name: task.depends_on for name, task in run.tasks.items()}):
        before[name] = max(run.tasks[name].depends_on, key=total.__getitem__, default=None)
        total[name] = run.tasks[name].seconds(now) + total.get(before[name] or "", 0)
    path = [max(total, key=total.__getitem__)]
    while previous := before[path[-1]]:
        path.append(previous)
    return path[::-1]


class Timeline:
    def __init__(self, run: Run, critical: list[str]) -> None:
        self.run, self.now = run, clock(run)
        self.critical = {name: before for before, name in zip([None, *critical], critical, strict=False)}
        self.row = 28 if len(run.tasks) <= 30 else 17
        names = sorted(run.tasks, key=lambda name: min((s.started for s in run.tasks[name].spans), default=math.inf))
        self.y = {name: TOP + (index + 0.5) * self.row for index, name in enumerate(names)}
        self.height = TOP + len(names) * self.row + 4
        # Time in which nothing ran, such as a night before `resume`, is cut to a short gap.
        self.offsets: dict[float, float] = {}
        reached, idle = run.started, 0.0
        for span in sorted((s for task in run.tasks.values() for s in task.spans), key=lambda s: s.started):
            idle += max(span.started - reached - 2, 0)
            self.offsets[span.started] = run.started + idle
            reached = max(reached, span.ended or self.now)
        self.seconds = max(reached - run.started - idle, 0.1)

    def _x(self, seconds: float) -> float:
        return round(LABELS + seconds / self.seconds * (WIDTH - LABELS - MARGIN), 1)

    def _ends(self, span: Span) -> tuple[float, float]:
        offset = self.offsets[span.started]
        return self._x(span.started - offset), self._x((span.ended or self.now) - offset)

    def svg(self) -> str:
        parts = [*self._axis(), *self._links(), *(self._card(name, self.run.tasks[name]) for name in self.y)]
        return f'<svg viewBox="0 0 {WIDTH} {self.height}" role="img" aria-label="Timeline">{"".join(parts)}</svg>'

    def _axis(self) -> list[str]:
        step = next((step for step in _STEPS if self.seconds / step <= 8), 3600 * math.ceil(self.seconds / 28800))
        return [
            f'<path class="grid" d="M{self._x(at)} {TOP - 4}V{self.height}"/>'
            f'<text class="tick" x="{self._x(at)}" y="{TOP - 10}">{duration(at)}</text>'
            for at in (index * step for index in range(int(self.seconds / step) + 1))
        ]

    def _links(self) -> list[str]:
        links = []
        for name, task in self.run.tasks.items():
            for dependency in (each for each in task.depends_on if task.spans and self.run.tasks[each].spans):
                start, end = self._ends(self.run.tasks[dependency].spans[-1])[1], self._ends(task.spans[0])[0]
                kind = "link critical" if self.critical.get(name) == dependency else "link"
                links.append(
                    f'<path class="{kind}" d="M{round(start - 2, 1)} {self.y[dependency]}V{self.y[name]}H{end}"/>'
                )
        return links

    def _card(self, name: str, task: TaskState) -> str:
        y, title = self.y[name], plain(f"{name} · {task.title}")
        kind = "on-path" if name in self.critical else ""
        label = f'<text class="{kind}" y="{y + 4}">{escape(clip(title, 42))}<title>{escape(title)}</title></text>'
        if not task.spans:
            return f'{label}<text class="absent" x="{LABELS + 6}" y="{y + 4}">{escape(task.status)}</text>'
        bars = [self._bar(name, span, "retried") for span in task.spans[:-1]]
        return "".join([label, *bars, self._bar(name, task.spans[-1], task.status)])

    def _bar(self, name: str, span: Span, kind: str) -> str:
        (left, right), height = self._ends(span), round(self.row * 0.66)
        seconds = duration((span.ended or self.now) - span.started)
        tip = f"Attempt {span.attempt} on {span.model or 'default'}: {seconds}, {span.tokens:,} tokens"
        box = f'x="{left}" y="{self.y[name] - height / 2}" width="{max(right - left - 1, 2):.1f}" height="{height}"'
        kind += " critical" * (name in self.critical)
        return f'<rect class="{escape(kind)}" {box} rx="3"><title>{escape(plain(tip))}</title></rect>'
