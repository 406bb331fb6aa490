"""Tokens find the frames that may be about one behavior, whether they name it or have a pattern that it fits."""

from normfusion.names.keys import escape, unescape
from normfusion.names.predicates import VARIABLE, parts


def behavior_token(key: str) -> str:
    """Return the token that a frame is listed under: its population, and its behavior less any arguments."""
    if "?" not in (token := key.rpartition("|")[0]):
        return token
    population, behavior = token.split("|")
    return f"{population}|{_pattern_name(unescape(behavior))}|" if VARIABLE.search(behavior) else token


def tokens_for(population: str, behavior: str) -> set[str]:
    """Return the tokens of every frame that may be about this canonical behavior."""
    return {f"{escape(population)}|{rest}" for rest in (escape(behavior), f"{_pattern_name(behavior)}|", "|")}


def _pattern_name(behavior: str) -> str:
    return found[0] if (found := parts(behavior)) else ""
