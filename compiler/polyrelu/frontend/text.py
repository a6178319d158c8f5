"""Formulas as nodes: the words are settled over all of them together, then each is parsed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from .grammar import Parser
from .names import Names
from .statements import Expression
from .words import EULER, PI, Vocabulary


class TextReader:
    """Builds formulas in order. One may use an output that a line above it assigned."""

    def __init__(self, build: Builder, words: Vocabulary, variables: Sequence[str]):
        self._build, self._variables = build, Names(variables)
        self._assigned: dict[str, int] = {}
        self._replaced: set[int | None] = set()  # inputs whose name a left-hand side has taken
        self._position, self._input = cache(self._variables.find), cache(build.input)
        self._parser = Parser(build, words.meanings, self._lookup)

    def node(self, formula: Expression, output: str) -> int:
        node = self._parser.parse(formula)
        if formula.name:  # lines of `name = …` follow one another, but a mapping's outputs stand side by side
            self._assigned[output] = node
            self._replaced.add(self._position(formula.name))
        return node

    def _lookup(self, name: str) -> int:
        if name == PI:
            return self._build.pi()
        if name == EULER:
            return self._build.call("exp", self._build.const(1))
        if (position := self._position(name)) is None:
            if name not in self._assigned:
                raise InputError(f"{name} names an output; if it is an input too, declare the variables")
            return self._assigned[name]
        if position in self._replaced:
            raise InputError(f"{name} may be the input or the value assigned above; give that a new name")
        return self._input(position)
