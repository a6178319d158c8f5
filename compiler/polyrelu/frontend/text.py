"""Formulas as nodes: the words are settled over all of them together, then each is parsed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from .grammar import Parser
from .names import Names
from .scanner import Expression
from .words import PI, Vocabulary


class TextReader:
    """Builds formulas in order. One may use the name of an output that is already in `made`."""

    def __init__(self, build: Builder, words: Vocabulary, variables: Sequence[str], made: Mapping[str, int]):
        self._build, self._variables, self._made = build, Names(variables), made
        self._parser = Parser(build, words.meanings, self._lookup)

    def node(self, formula: Expression) -> int:
        return self._parser.parse(formula)

    def _lookup(self, name: str) -> int:
        if name == PI:
            return self._build.pi()
        if (position := self._variables.find(name)) is not None:
            return self._build.input(position)
        if name not in self._made:
            raise InputError(f"{name} names an output; if it is an input too, declare the variables")
        return self._made[name]
