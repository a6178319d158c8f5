"""The one grammar of expressions. Its rules build the polynomial as they reduce, so there is no tree."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from . import numerals
from .algebra import power
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme
from .statements import Expression
from .words import Factor

# The scanner has matched the brackets, and BESIDE stands between factors that have no sign between them.
GRAMMAR = """
    sum: product (SIGN product)*
    product: factor ((TIMES | DIVIDE | BESIDE) factor)*
    ?factor: VALUE                        -> leaf
           | compound
           | atom (POWER factor | RAISED) -> raised
           | SIGN factor                  -> signed
    ?atom: VALUE                          -> leaf
         | compound
    ?compound: group
             | SQRT atom                  -> root
             | FRAC group BESIDE group    -> fraction
    ?group: _OPEN sum _CLOSE
    %declare VALUE SIGN TIMES DIVIDE BESIDE POWER RAISED SQRT FRAC _OPEN _CLOSE
"""
_HIDDEN = {"OPEN": "_OPEN", "CLOSE": "_CLOSE"}


class _Given(Lexer):
    """Hands the parser tokens that are already made."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, tokens: Iterator[Token]) -> Iterator[Token]:  # type: ignore[override]
        return tokens


class Parser:
    """Turns formulas into nodes. `lookup` gives the node that a name stands for."""

    def __init__(self, build: Builder, meanings: Mapping[str, list[Factor]], lookup: Callable[[str], int]):
        self._build, self._meanings, self._lookup = build, meanings, lookup
        self._number = cache(lambda text: build.const(numerals.value(text)))
        self._power = cache(lambda base, exponent: power(build, base, exponent))
        self._lark = Lark(GRAMMAR, start="sum", parser="lalr", lexer=_Given, transformer=self)
        self._at = 0  # of the token being worked on, for errors

    def parse(self, formula: Expression) -> int:
        try:
            node: Any = self._lark.parse(self._tokens(formula))
        except UnexpectedToken as fault:
            raise formula.document.error(*_complaint(formula, fault.token)) from None
        except InputError as fault:
            raise formula.document.error(self._at, str(fault)) from None
        return int(node)

    def _tokens(self, formula: Expression) -> Iterator[Token]:
        before = Lexeme("", "", 0)
        for lexeme in formula.lexemes:
            kind, text, at = lexeme
            if before.kind in ENDS_OPERAND and kind in STARTS_OPERAND:
                self._at = at
                _check_beside(formula.document.text, before, lexeme)
                yield Token("BESIDE", "", at)
            self._at = at
            if kind == "WORD":
                for k, (name, exponent) in enumerate(self._meanings[text]):
                    if k:
                        yield Token("BESIDE", "", at)
                    yield Token("VALUE", self._lookup(name), at)
                    if exponent > 1:
                        yield Token("RAISED", exponent, at)
            elif kind == "NUMBER":
                yield Token("VALUE", self._number(text), at)
            elif kind == "PI":
                yield Token("VALUE", self._build.pi(), at)
            elif kind == "RATIO":
                top, bottom = re.findall(r"10|\d" if len(text) == 1 else r"\d", _flat(text))
                yield Token(
                    "VALUE", self._build.scale(self._build.inverse(self._number(bottom)), int(top)), at
                )
            elif kind == "RAISED":
                yield Token(
                    kind, int(numerals.value(_flat(text.lstrip("⁺⁻")))) * (-1) ** (text[0] == "⁻"), at
                )
            else:
                yield Token(_HIDDEN.get(kind, kind), text, at)
            before = lexeme

    def _blame(self, token: Token) -> None:
        self._at = token.start_pos or 0

    def leaf(self, items: list[Any]) -> int:
        return int(items[0].value)

    def sum(self, items: list[Any]) -> int:
        terms = zip(items[1::2], items[2::2], strict=True)
        return self._build.add([items[0], *(self.signed([sign, term]) for sign, term in terms)])

    def signed(self, items: list[Any]) -> int:
        return self._build.scale(items[1], -1) if items[0].value == "-" else int(items[1])

    def product(self, items: list[Any]) -> int:
        build, node, divided = self._build, int(items[0]), False
        # A leading coefficient goes on last, which saves making a scaled copy of each partial product.
        coefficient = None
        if len(items) > 3 and build.nodes[node].op == "const":
            coefficient, node = node, self._number("1")
        for sign, factor in zip(items[1::2], items[2::2], strict=True):
            self._at = sign.start_pos
            if divided and sign.type == "BESIDE" and not build.degrees[factor]:
                raise InputError("this constant may multiply or divide; add parentheses or a * sign")
            divided = sign.type == "DIVIDE"
            node = build.mul(node, build.inverse(factor) if divided else factor)
        return node if coefficient is None else build.mul(coefficient, node)

    def raised(self, items: list[Any]) -> int:
        base, sign, *exponent = items
        self._blame(sign)
        return self._power(base, exponent[0] if exponent else self._build.const(Fraction(sign.value)))

    def root(self, items: list[Any]) -> int:
        self._blame(items[0])
        return self._build.sqrt(items[1])

    def fraction(self, items: list[Any]) -> int:
        self._blame(items[0])
        return self._build.mul(items[1], self._build.inverse(items[3]))


def _flat(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _check_beside(text: str, before: Lexeme, after: Lexeme) -> None:
    """Refuse two neighbours that need not be a product."""
    numeric = after.kind in ("NUMBER", "RATIO")
    mixed = after.kind == "FRAC" and re.match(r"\\\w+\{\d+\}\{\d+\}", text[after.at : after.at + 40])
    if before.kind == "NUMBER" and (numeric or (mixed and text[before.at - 1 : before.at] != "^")):
        raise InputError("an operator is missing between two numbers")
    if after.kind == "NUMBER":
        raise InputError("an operator is missing before this number; write * or ^")


def _complaint(formula: Expression, token: Token) -> tuple[int, str]:
    last = formula.lexemes[-1]
    if token.type == "$END":
        return last.at, f"the expression is incomplete after {last.text}"
    if token.type in ("POWER", "RAISED"):
        return token.start_pos or 0, "this power has no base, or follows another; add parentheses"
    return token.start_pos or 0, "a number, a variable or an opening bracket is missing here"
