"""Problem files: JSON that holds the outputs, and may hold the variables, the box and the tolerance."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from polyrelu_runtime.errors import InputError

from .document import brief

KEYS = ("outputs", "variables", "domain", "eps", "name", "family", "source")


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"', text) or re.search(r'^[^#\n]*"outputs"\ *:', text, re.MULTILINE))


def parse_json(text: str) -> Any:
    """Numbers stay text, so that a decimal keeps its exact value."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)
    except json.JSONDecodeError as fault:
        place = f"line {fault.lineno}, column {fault.colno}"
        raise InputError(f"{place}: not valid JSON ({_cause(fault)})") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def _cause(fault: json.JSONDecodeError) -> str:
    before, after = fault.doc[: fault.pos].rstrip(), fault.doc[fault.pos :]
    if not before and not after:
        return "the file is empty"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments; take this one out"
    if re.search(r"^\s?```", after, re.MULTILINE):
        return "take out the code fence, and any text around it"
    if re.match(r",\s*(?:[}\]]|\Z)", "," + after if before.endswith(",") else after):
        return "take out the trailing comma"
    return 'JSON takes only straight double quotes, "' if after.startswith(("'", "“", "‘")) else fault.msg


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
