"""The `square` pass: products become squares, and squares that are read alike get one sum."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from math import ceil, log

from ...ir.program import ONE, Atom, Form, Program, variable_part
from ...ir.schedule import Schedule
from ..attempt import Attempt

LONGEST_SUM = 12  # terms; a sum of n is charged n roundings, and a tree of them about log n times so many


def square(schedule: Schedule, attempt: Attempt) -> Program:
    program = attempt.candidate.squaring(schedule)
    if attempt.candidate.uniform:
        return program
    return split(share(program)) if attempt.short_sums else share(program)


def share(program: Program) -> Program:
    """Give a sum to each set of squares and knots that all their readers, two or more, read in proportion."""
    first, forms = program.inputs, [dict(form) for form in program.forms]
    readers: dict[int, list[tuple[int, float]]] = {value: [] for value in program.values_of("square", "knot")}
    for row, form in enumerate(forms):
        for value in form.keys() & readers.keys():
            readers[value].append((row, form[value]))
    groups = defaultdict(list)
    for value, column in readers.items():
        if len(column) > 1:
            groups[tuple((row, f"{weight / column[0][1]:.11e}") for row, weight in column)].append(value)

    sums: list[Atom] = []
    place = {value: (value, 0) for value in program.numbered}  # a new sum goes after its last member
    for members in groups.values():
        new, unit = first + len(program.atoms) + len(sums), readers[members[0]][0][1]
        weights = {value: readers[value][0][1] / unit for value in members}
        sums.append(Atom("sum", weights, program.numbered[members[0]].origin))
        place[new] = (members[-1], 1)
        for row, weight in readers[members[0]]:
            for value in members:
                del forms[row][value]
            forms[row][new] = weight
    return _extended(program, forms, sums, place)


def split(program: Program) -> Program:
    """Add up each long form as a tree of subtotals."""
    first, sums, forms = program.inputs + len(program.atoms), list[Atom](), list[Form]()
    place = {value: (value, 1) for value in program.numbered}  # a subtotal goes just before its reader
    for reader, form in enumerate(program.forms, program.inputs):
        terms = list(variable_part(form).items())
        origin = program.numbered[reader].origin if reader < first else None
        while len(terms) > LONGEST_SUM:
            length = ceil(len(terms) ** (1 / ceil(log(len(terms), LONGEST_SUM))))
            groups, terms = [terms[k : k + length] for k in range(0, len(terms), length)], []
            for group in groups:
                place[first + len(sums)] = (reader, 0)
                terms.append((first + len(sums), 1.0))
                sums.append(Atom("sum", dict(group), origin))
        forms.append(dict(terms) | ({ONE: form[ONE]} if ONE in form else {}))
    subtotals = frozenset(range(first, first + len(sums)))
    return _extended(replace(program, subtotals=subtotals), forms, sums, place)


def _extended(
    program: Program, forms: list[Form], sums: list[Atom], place: dict[int, tuple[int, int]]
) -> Program:
    """With new forms for its atoms and outputs, and some more sums, all in order of their places."""
    atoms = (*(atom._replace(form=form) for atom, form in zip(program.atoms, forms, strict=False)), *sums)
    extended = replace(program, atoms=atoms, outputs=tuple(forms[len(program.atoms) :]))
    return extended.reordered(sorted(place, key=place.__getitem__))
