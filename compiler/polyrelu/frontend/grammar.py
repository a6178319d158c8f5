"""The one grammar of expressions. Its rules build the formula as they reduce, so there is no tree."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from . import functions, numerals
from .algebra import power, quotient
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme, function_name
from .statements import Expression
from .words import Factor

# The scanner has matched the brackets, and BESIDE stands between factors that have no sign between them.
# FACTORS is a run such as *x*y. The parser's time goes by tokens, and a long polynomial is mostly such runs.
GRAMMAR = """
    sum: product (SIGN product)*
    product: factor ((TIMES | DIVIDE | BESIDE) factor | FACTORS)*
    ?factor: VALUE                        -> leaf
           | compound
           | atom (POWER factor | RAISED) -> raised
           | SIGN factor                  -> signed
    ?atom: VALUE                          -> leaf
         | compound
    ?compound: group
             | ROOT atom                  -> root
             | FUNCTION EXPONENT? _OPEN sum (_COMMA sum)* _CLOSE -> call
             | FRAC group BESIDE group    -> fraction
    ?group: _OPEN sum _CLOSE
    %declare VALUE FACTORS SIGN TIMES DIVIDE BESIDE POWER RAISED ROOT FRAC FUNCTION EXPONENT
    %declare _OPEN _CLOSE _COMMA
"""
_HIDDEN = {"OPEN": "_OPEN", "CLOSE": "_CLOSE", "COMMA": "_COMMA"}
_INDICES = {"√": 2, "∛": 3, "∜": 4, r"\sqrt": 2}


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
        self._plain = {word for word, factors in meanings.items() if [n for _, n in factors] == [1]}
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
        before = operator = Lexeme("", "", 0)  # the second looks past the signs of an exponent
        for lexeme in self._with_runs(formula.lexemes):
            if isinstance(lexeme, list):
                yield Token("FACTORS", self._factors(lexeme[1::2]), lexeme[0].at)
                before = operator = lexeme[-1]
                continue
            kind, text, at = lexeme
            if before.kind in ENDS_OPERAND and kind in STARTS_OPERAND:
                self._at = at
                _check_beside(formula.document.text, before, lexeme)
                yield Token("BESIDE", "", at)
            self._at = at
            if kind == "WORD":
                if operator.kind in ("POWER", "ROOT") and len(self._meanings[text]) > 1:
                    raise InputError(
                        f"{operator.text} may take all of {text} or its first factor; add brackets"
                    )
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
            elif kind == "EULER":
                yield Token("VALUE", self._build.call("exp", self._number("1")), at)
            elif kind == "FUNCTION":
                is_mathematicas = formula.document.text.startswith("Log[", at)
                yield Token(kind, "Log" if is_mathematicas else function_name(text), at)
            elif kind == "RATIO":
                top, bottom = re.findall(r"10|\d" if len(text) == 1 else r"\d", _flat(text))
                yield Token("VALUE", quotient(self._build, self._number(top), self._number(bottom)), at)
            elif kind == "RAISED":
                yield Token(
                    kind, int(numerals.value(_flat(text.lstrip("⁺⁻")))) * (-1) ** (text[0] == "⁻"), at
                )
            else:
                yield Token(_HIDDEN.get(kind, kind), text, at)
            before, operator = lexeme, operator if kind == "SIGN" and operator.kind == "POWER" else lexeme

    def _with_runs(self, lexemes: Sequence[Lexeme]) -> Iterator[Lexeme | list[Lexeme]]:
        """A run is * and a word that is one variable with no power, again and again."""
        codes = {"TIMES": "*", "POWER": "^", "RAISED": "^"}
        kinds = "".join(
            "x" if kind == "WORD" and text in self._plain else codes.get(kind, ".")
            for kind, text, _ in lexemes
        )
        done = 0
        for run in re.finditer(r"(?:\*x(?!\^))+", kinds):
            yield from lexemes[done : run.start()]
            yield list(lexemes[run.start() : (done := run.end())])
        yield from lexemes[done:]

    def _factors(self, words: list[Lexeme]) -> list[int]:
        nodes = []
        for _, text, self._at in words:
            nodes.append(self._lookup(self._meanings[text][0][0]))
        return nodes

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
        if len(steps := list(_steps(items[1:]))) > 1 and build.nodes[node].op == "const":
            coefficient, node = node, self._number("1")
        for sign, factor in steps:
            self._at = sign.start_pos
            # Only a constant ratio, as in 1/2x, is taken for the coefficient of what stands beside it.
            if divided and sign.type == "BESIDE" and (build.degrees[node] or not build.degrees[factor]):
                raise InputError("this factor may multiply or divide; add parentheses or a * sign")
            divided = sign.type == "DIVIDE"
            node = quotient(build, node, factor) if divided else build.mul(node, factor)
        return node if coefficient is None else build.mul(coefficient, node)

    def raised(self, items: list[Any]) -> int:
        base, sign, *exponent = items
        self._blame(sign)
        return self._power(base, exponent[0] if exponent else self._build.const(Fraction(sign.value)))

    def root(self, items: list[Any]) -> int:
        self._blame(items[0])
        index = _INDICES.get(items[0].value) or int(items[0].value.partition("[")[2][:-1])
        if index in (2, 3):
            return self._build.call("sqrt" if index == 2 else "cbrt", items[1])
        return self._power(items[1], self._build.const(Fraction(1, index)))

    def call(self, items: list[Any]) -> int:
        name, *operands = items
        self._blame(name)
        exponent = operands.pop(0).value if isinstance(operands[0], Token) else "1"
        if name.value == "Log" and len(operands) == 2:  # Mathematica's, whose base comes first
            return functions.logarithm(self._build, *operands[::-1])
        return self._power(functions.call(self._build, name.value.lower(), operands), self._number(exponent))

    def fraction(self, items: list[Any]) -> int:
        self._blame(items[0])
        return quotient(self._build, items[1], items[3])


def _steps(items: list[Any]) -> Iterator[tuple[Any, int]]:
    """Each factor of a product, with the sign before it."""
    for sign in (rest := iter(items)):
        for factor in sign.value if sign.type == "FACTORS" else [next(rest)]:
            yield sign, factor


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
