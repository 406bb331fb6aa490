"""Guardrails are what the asker must never do, whatever any population believes. They are settings, never events."""

import re
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, model_validator

from normfusion.events import fields
from normfusion.names.predicates import VARIABLE, match

_ARROW, _ENTAILS = re.compile("->|→"), re.compile(r"\bentails\b", re.IGNORECASE)


class Guardrail(BaseModel, frozen=True, extra="forbid"):
    behavior: str
    context: tuple[str, ...] = ()
    """With conditions, it applies only where they all hold."""

    @model_validator(mode="before")
    @classmethod
    def _canonical(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("behavior"), str):
            return given
        context = given.get("context") or []
        is_text = isinstance(context, str) or (
            isinstance(context, list | tuple) and all(type(c) is str for c in context)
        )
        names = {"behavior": fields.name("behavior", given["behavior"])}
        return given | names | {"context": fields.conditions(context) if is_text else context}

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        _check_variables([self.behavior], [self.behavior, *self.context])
        for condition in self.context:
            _check_variables([condition], [condition])
        return self


def _check_variables(names: list[str], sources: list[str]) -> None:
    """Refuse a variable that nothing can give a value, since what has it would silently never apply."""
    given = {variable for source in sources for variable in match(source, source) or {}}
    for name in names:
        for variable in sorted(set(VARIABLE.findall(name)) - given):
            raise ValueError(f"nothing gives a value to {variable} in {name!r}; write it as in hit({variable})")


def entailment_pairs(given: Any) -> list[tuple[str, str]]:
    """Take a list of pairs, or of texts such as "hitting entails harming" and "a -> b -> c". Return canonical pairs."""
    if not isinstance(given, list | tuple):
        raise ValueError('must be a list, such as ["hitting entails harming"]')
    pairs: list[tuple[str, str]] = []
    for each in given:
        chain = (_ARROW if _ARROW.search(each) else _ENTAILS).split(each) if isinstance(each, str) else each
        if not isinstance(chain, list | tuple) or len(chain) < 2 or not all(isinstance(name, str) for name in chain):
            raise ValueError(f"{each!r} is not two behaviors with -> or `entails` between")
        pairs += pairwise(fields.name("behavior", name) for name in chain)
    return pairs


def _usable_pairs(given: Any) -> list[tuple[str, str]]:
    for first, second in (pairs := entailment_pairs(given)):
        _check_variables([first, second], [first])
    return pairs


Entailments = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_usable_pairs)]
