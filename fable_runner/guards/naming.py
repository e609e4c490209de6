"""What a prompt's words say about the mode. It errs towards a request, since the model reads the prompt too."""

import re

# A path that has the name in it is no request.
_NAME = r"(?:(?<![a-z$/\\])(?:fable|rigorous)[\s_-]*mode(?![a-z/\\])|严谨模式)"
_SKILL = r"\$fable-mode"
_REFUSAL = (
    r"\b(?:(?:don['’]?t|do not|never|no need to)\s+(?:use|need|want)|stop using|no need for"
    r"|without(?:\s+using)?|not in|no|skip|turn off|disable)\s+(?:the\s+)?"
    r"|(?:(?<!要)不要|(?<!用)不用|不必|无需|不需要|(?<![分特])别|关闭|关掉|退出)再?(?:使用|启用|开启|用|开)?\s*"
)
_REFUSED = rf"(?:{_REFUSAL})(?:{_NAME}|{_SKILL})"


def asks(text: str) -> bool:
    return bool(re.search(f"{_NAME}|{_SKILL}", re.sub(_REFUSED, " ", text.lower())))


def refuses(text: str) -> bool:
    return bool(re.search(_REFUSED, text.lower())) and not asks(text)


def injects_the_skill(text: str) -> bool:
    """Codex does that by itself, for a prompt and not for a goal."""
    return bool(re.search(_SKILL, text))


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))
