"""Problem files: JSON that holds the outputs, and may hold the variables, the box and the tolerance."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from polyrelu_runtime.errors import InputError

from .document import brief

KEYS = ("outputs", "variables", "domain", "eps", "name", "family", "source")


def parse_json(text: str) -> Any:
    """Numbers stay text, so that a decimal keeps its exact value."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)
    except json.JSONDecodeError as fault:
        raise InputError(f"line {fault.lineno}, column {fault.colno}: not valid JSON ({fault.msg})") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"the key {brief(name)} is given twice")
    return dict(pairs)


def is_problem(source: object) -> bool:
    return isinstance(source, Mapping) and any(name in source for name in KEYS[:3])


def checked_fields(fields: Any) -> Mapping[str, Any]:
    if not isinstance(fields, Mapping):
        raise InputError('a problem file is a JSON object, such as {"outputs": {"y": "x^2"}}')
    for name in fields:
        if name not in KEYS:
            close = get_close_matches(str(name)[:40].lower(), KEYS, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(KEYS)}"
            raise InputError(f"unknown key {brief(name)}; {hint}")
    if fields.get("outputs") is None:
        raise InputError('"outputs" is missing; give it as {"outputs": {"y": "x^2"}}')
    return fields
