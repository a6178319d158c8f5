"""Settles which names are functions, and gives each its operands in brackets.

So the grammar reads |x| as abs(x), and \\sin^2 2x as sin, with an exponent, of (2x).
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .functions import canonical
from .names import key, tidy
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme, function_name
from .statements import Expression

_EDGE = Lexeme("", "", 0)
_EXPONENT = re.compile(r"[⁰¹²³⁴-⁹]+|\^\ *(?:[0-9]+(?![0-9.,`]|[eE][-+]?[0-9])|\{[0-9]+\})")


def settled(texts: Sequence[Expression], declared: Sequence[str]) -> list[Expression]:
    """A variable that is declared, or an output of a line above, may have a function's name."""
    taken = {key(name) for name in declared} | {re.split(r"[(\[]", name)[0] for name in declared}
    words = {lexeme.text for text in texts for lexeme in text.lexemes if lexeme.kind == "WORD"}
    unused = {
        name for name in ("a", "d", "f") if name in declared and not any(name in word for word in words)
    }
    found = []
    for text in texts:
        if any(lexeme.kind == "FUNCTION" or lexeme.text == "|" for lexeme in text.lexemes):
            text = replace(text, lexemes=list(_bracketed(text, list(_functions(text, taken, unused)))))
        found.append(text)
        taken.add(key(text.name or ""))
    return found


def _functions(text: Expression, taken: set[str], unused: set[str]) -> Iterator[Lexeme]:
    """The lexemes, with a function's name as a word where it is one, and with each function's exponent."""
    document, row, passed = text.document, text.lexemes, 0
    for lexeme, after in zip(row, [*row[1:], _EDGE], strict=True):
        kind, name, at = lexeme
        if at < passed:
            continue
        if kind != "FUNCTION":
            yield lexeme
        elif name[0] != "\\" and key(name) in taken:
            if after.kind == "OPEN":
                fix = f"write * before the bracket, or \\{name} for the function"
                raise document.error(at, f"{name} is a name of your own, and a function's too; {fix}")
            yield Lexeme("WORD", name, at)
        elif name[0] in unused and name[1:] in ("sin", "cos", "tan", "exp", "log", "sqrt", "abs"):
            fix = f"write {name[0]}*{name[1:]}, or \\{canonical(name)}"
            raise document.error(at, f"{name} may be one function, or a product with {name[0]}; {fix}")
        else:
            yield lexeme
            if after.kind in ("POWER", "RAISED"):
                if not (exponent := _EXPONENT.match(document.text, after.at)):
                    message = f"a power of {name} may be its inverse; write the power after the operand's "
                    raise document.error(after.at, f"{message}brackets, or use a name such as asin")
                passed = exponent.end()
                yield Lexeme("EXPONENT", tidy(exponent[0]).lstrip("^"), after.at)


def _bracketed(text: Expression, row: Sequence[Lexeme]) -> Iterator[Lexeme]:
    """An operand without brackets is one factor, with any number or π that is written against it."""
    document, row = text.document, [_EDGE, *row, _EDGE, _EDGE]
    opened: list[int] = []  # the places of open brackets, and of the functions that are given one here
    closed = 0  # the place of the bracket that the last one closed
    for k in range(1, len(row) - 1):
        before, (kind, written, at), after = row[k - 1 : k + 2]
        if before.kind in ("FUNCTION", "EXPONENT"):
            place = k - 1 if before.kind == "FUNCTION" else k - 2
            if kind != "EXPONENT" and kind not in STARTS_OPERAND:
                name = row[place].text
                fix = f"write {name}(x), or declare the variables if {name} is one"
                raise document.error(row[place].at, f"the function {name} has no operand; {fix}")
            if kind != "EXPONENT" and (kind != "OPEN" or written == "|"):
                opened.append(place)
                yield Lexeme("OPEN", "(", at)
        elif before.kind in ENDS_OPERAND and kind not in ("POWER", "RAISED"):
            in_fraction = before.kind == "CLOSE" and row[closed - 1].kind == "FRAC"
            while opened and (function := row[opened[-1]]).kind == "FUNCTION" and not in_fraction:
                if _is_coefficient(document.text, function, before, row[k]):
                    break
                factor = after if kind in ("TIMES", "DIVIDE") else row[k]
                if factor.kind in STARTS_OPERAND and factor.kind != "FUNCTION":
                    message = (
                        f"the operand of {function.text} may or may not go on here; put it in parentheses"
                    )
                    raise document.error(at, message)
                opened.pop()
                yield Lexeme("CLOSE", ")", at)
        elif before.text == "}" and row[closed - 1].kind == "FUNCTION" and row[closed + 1].text != "(":
            raise document.error(
                at, "braces are not shown, so this power may be the operand's; use parentheses"
            )
        if kind == "OPEN":
            opened.append(k)
            if written == "|":
                yield Lexeme("FUNCTION", "abs", at)
        elif kind == "CLOSE":
            while row[closed := opened.pop()].kind == "FUNCTION":
                pass  # left by an incomplete operand, which the grammar refuses
        if kind:
            yield row[k]


def _is_coefficient(text: str, function: Lexeme, before: Lexeme, factor: Lexeme) -> bool:
    """As in sin 2x and \\sin\\pi x. But \\ln 2\\,t may be t·ln 2, and sqrt 2x may be √2·x."""
    gap = text[before.end : factor.at]
    joined = (before.kind == "NUMBER" and not gap) or (before.kind == "PI" and gap in ("", " "))
    return joined and factor.kind in ("WORD", "PI") and function_name(function.text) != "sqrt"
