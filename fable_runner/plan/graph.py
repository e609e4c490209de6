"""Dependencies between tasks, each given as an id and the ids that it comes after."""

from collections.abc import Callable, Mapping, Sequence, Set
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


def nearest_upstream(graph: Graph, name: str, is_wanted: Callable[[str], object]) -> list[str]:
    """The first wanted id on each path up from `name`."""
    found = []
    seen = set()
    waiting = list(graph[name])
    for each in waiting:
        if each in seen:
            continue
        seen.add(each)
        if is_wanted(each):
            found.append(each)
        else:
            waiting += graph[each]
    return found


def upstream_among(graph: Graph, names: Set[str]) -> dict[str, set[str]]:
    """For each id, those of `names` that it depends on, however indirectly."""
    above: dict[str, set[str]] = {}
    for name in in_order(graph):
        direct = {each for each in graph[name] if each in names}
        above[name] = direct.union(*(above[each] for each in graph[name]))
    return above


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
