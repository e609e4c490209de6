"""The lines that apply to the whole ledger: ROUTING, TIER, MODELS, PAUSED and SUITE."""

import re
from typing import NamedTuple

from fable_runner.ledger.blocks import Line
from fable_runner.ledger.command_shape import calls_in
from fable_runner.ledger.markdown import BULLETS, LETTERS, SPACES, split_leading
from fable_runner.ledger.model import MODEL_CLASSES, Problem
from fable_runner.ledger.suite import read_suite
from fable_runner.ledger.wording import says_something
from fable_runner.text import clip, closest, plain

_DEFAULTS = {"ROUTING": "balanced", "TIER": "conservative", "MODELS": "", "PAUSED": ""}
_CHOICES = {"ROUTING": ("quality", "balanced", "frugal"), "TIER": ("conservative", "throughput")}
_PAUSED_IN_CHINESE = "暂停"
_NOT_PAUSED = ("false", "no", "off", "0", "none", "not paused", "no longer", "resumed", "否")
_NOT_REASONS = ("true", "yes", "on", "1")

_STYLE = SPACES + "*_`\"'"  # emphasis, code and quotes
_COLONS = (":", "：", "=")
_DASHES = ("-", "–", "—")
_BEFORE_VALUE = "".join(_COLONS + _DASHES) + _STYLE
# Few ledgers need these patterns, so they are left for `re` to compile on first use.
_REMARK_START = "[(（.,;—#]"  # "PAUSED: no (resumed on Monday)"
_BETWEEN_MODELS = "[,，;`\"']"
_QUOTED_EXAMPLE = r"""[`"'“][^`"'”:：=]*[:：=]\s*[^`"'”\s][^`"'”]*[`"”](?P<rest>.*)"""
_PLACEHOLDER_AND_MORE = r"(<[^>]*>|\[(why|reason)\]|\{[^}]*\}|(why|reason)(\*\*| +[-–—(]))\W*\w"
_WHAT_A_PAUSE_DOES = (
    r"((this|it|a line|this line|(a |some |the )?reason|why|原因|\.\.\.|…)\W*)?"
    r"((turns|switches|disables|pauses|suspends|stops|silences) (off )?(all |the )*(guards|hooks)"
    r"|means |[会将可]?关闭(所有)?(守卫|钩子))"
)


class Setting(NamedTuple):
    line: int
    name: str
    value: str  # in one spelling, so that two lines can be compared


def read_setting(line: Line) -> Setting | Problem | None:
    """A problem if the line is a setting with a wrong value, and None if it is no setting."""
    suite = read_suite(line)
    if suite is not None:
        return Setting(line.number, "SUITE", suite) if isinstance(suite, str) else suite
    word, name, rest = _split_name(line.text)
    if name not in _DEFAULTS or _is_prose(line.text, word, name, rest):
        return None
    value = rest.lstrip(_BEFORE_VALUE).rstrip(_STYLE)
    if _is_legend(line.text, name, value):
        return None
    if name == "PAUSED":
        return _read_pause(line.number, value, is_set_off=rest.startswith(_COLONS + _DASHES))
    if name == "MODELS":
        return _read_models(line.number, value)
    return _read_choice(line.number, name, value)


def misspelt_setting(line: Line) -> list[Problem]:
    """A problem for a line such as `ROUTNG: frugal`."""
    word, name, rest = _split_name(line.text)
    if name in _DEFAULTS or not word.isupper() or not rest.startswith(_COLONS):
        return []
    meant = closest(name, [*_DEFAULTS, "SUITE"], 0.75)
    if not meant or meant == name:
        return []
    if meant == "SUITE" and not calls_in(rest):  # "SITE: example.com"
        return []
    return [Problem(line.number, f"{word} is not a setting; write {meant}", hides_work=meant == "SUITE")]


def settle(settings: list[Setting]) -> tuple[dict[str, str], list[Problem]]:
    """The value of every setting. One whose lines disagree keeps its default, and is a problem."""
    values = _DEFAULTS | {"SUITE": ""}
    first_of: dict[str, Setting] = {}
    conflicts: dict[str, Problem] = {}
    for setting in settings:
        name = setting.name
        first = first_of.setdefault(name, setting)
        if name == "PAUSED":  # reasons cannot disagree, so the last one counts
            values[name] = setting.value or values[name]
        elif setting is first:
            values[name] = setting.value
        elif setting.value != first.value and name not in conflicts:
            # A second SUITE line must not turn the first one off.
            values[name] = (first.value or setting.value) if name == "SUITE" else _DEFAULTS[name]
            conflicts[name] = _conflict(first, setting)
    return values, list(conflicts.values())


def models_in(value: str) -> dict[str, str]:
    """The model of each class that "lead=a fast=b economy=c" names."""
    pairs = (word.partition("=") for word in value.split())
    return {model_class.lower(): model for model_class, _, model in pairs if model}


def _conflict(first: Setting, other: Setting) -> Problem:
    here = f"{clip(plain(other.value), 90) or 'none'} on line {other.line}"
    there = f"{clip(plain(first.value), 90) or 'none'} on line {first.line}"
    return Problem(other.line, f"{other.name} is {here} but {there}; keep one", hides_work=other.name == "SUITE")


def _split_name(line: str) -> tuple[str, str, str]:
    """The first word, the setting that it would name, and the rest."""
    text = line.lstrip(_STYLE + BULLETS + ">#")
    word, rest = split_leading(text, LETTERS + _PAUSED_IN_CHINESE)
    name = word.upper().replace(_PAUSED_IN_CHINESE, "PAUSED")
    return word, name, rest.lstrip(_STYLE)


def _is_prose(line: str, word: str, name: str, rest: str) -> bool:
    """Whether a line only happens to start with the name of a setting."""
    has_colon = rest.startswith(_COLONS)
    if not has_colon and not word.isupper():  # "Routing is done elsewhere"
        return True
    text = line.lstrip(SPACES)
    if name == "PAUSED":
        # A note such as "- Paused: waited for the key" must not turn the guards off.
        return word != "PAUSED" and text.startswith(("- ", "* ", "+ ", "#"))
    return text.startswith("#") and not has_colon  # "## MODELS"


def _is_legend(line: str, name: str, value: str) -> bool:
    """Whether the line explains a setting, and does not make one."""
    text = line.lstrip(SPACES + BULLETS + ">#_")
    example = re.match(_QUOTED_EXAMPLE, text) if text.startswith(tuple("`\"'“")) else None
    after_example = example["rest"].strip(_STYLE) if example else ""
    if after_example[:1].isalpha():  # `ROUTING: frugal` uses the cheapest model
        return True
    if name in _CHOICES:
        words = [word for word in re.findall("[a-z]+", value.lower()) if word not in ("or", "default", "one", "of")]
        return sorted(words) == sorted(_CHOICES[name])
    if name != "PAUSED":
        return False
    is_listed_term = line.lstrip(SPACES).startswith(("- ", "* ", "+ ")) and text.startswith(("`PAUSED`", "`PAUSED:`"))
    if is_listed_term or after_example.startswith(_COLONS + _DASHES):
        return True
    return bool(re.match(_PLACEHOLDER_AND_MORE, value.lower()) or re.match(_WHAT_A_PAUSE_DOES, value.lower()))


def _read_choice(number: int, name: str, value: str) -> Setting | Problem:
    words = value.lower().split()
    if words:
        choice = words[0].strip(_STYLE + ".,;。")
        if choice in _CHOICES[name]:
            return Setting(number, name, choice)
    allowed = ", ".join(_CHOICES[name])
    return Problem(number, f'{name} is "{clip(plain(value), 40)}"; use one of {allowed}')


def _read_pause(number: int, reason: str, is_set_off: bool) -> Setting | Problem:
    """The value is the reason, or empty if the line says that nothing is paused."""
    answer = re.split(_REMARK_START, reason.lower(), maxsplit=1)[0].strip()
    if answer in _NOT_PAUSED:
        return Setting(number, "PAUSED", "")
    if is_set_off and says_something(reason) and reason.lower() not in _NOT_REASONS:
        return Setting(number, "PAUSED", reason)
    return Problem(number, 'PAUSED has no reason, so it is ignored; write "PAUSED: why"')


def _read_models(number: int, value: str) -> Setting | Problem:
    spaced = re.sub(_BETWEEN_MODELS, " ", value)
    pairs = "=".join(part.strip() for part in spaced.split("="))  # "lead = a" is "lead=a"
    models = models_in(pairs)
    if len(pairs.split()) != len(MODEL_CLASSES) or set(models) != set(MODEL_CLASSES):
        return Problem(number, 'write it as "MODELS: lead=NAME fast=NAME economy=NAME"')
    in_order = " ".join(f"{model_class}={models[model_class]}" for model_class in MODEL_CLASSES)
    return Setting(number, "MODELS", in_order)
