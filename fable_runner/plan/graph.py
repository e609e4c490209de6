"""Dependencies between tasks, each given as an id and the ids that it comes after."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from fable_runner.text import suggestion

Graph = Mapping[str, Sequence[str]]


def in_order(graph: Graph) -> list[str]:
    """Each id after those that it depends on."""
    return list(TopologicalSorter(graph).static_order())


def chain_lengths(graph: Graph) -> dict[str, int]:
    """For each task, the most tasks in a row that start with it."""
    lengths = dict.fromkeys(graph, 1)
    for name in reversed(in_order(graph)):
        for dependency in graph[name]:
            lengths[dependency] = max(lengths[dependency], lengths[name] + 1)
    return lengths


def graph_problems(graph: Graph) -> list[tuple[str, str]]:
    """Each with the id that it is about."""
    problems: list[tuple[str, str]] = []
    for name, dependencies in graph.items():
        for missing in (each for each in dependencies if each not in graph):
            hint = suggestion(missing, list(graph)) if len(problems) < 5 else ""  # each hint reads every id
            problems.append((name, f'depends on "{missing}", which does not exist{hint}'))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) < 20 else [*cycle[:10], "...", *cycle[-2:]]
        problems.append((cycle[0], f"is in a dependency cycle: {' -> '.join(shown)}; remove one of its links"))
    return problems
