"""The `square` pass: products become squares, and squares that are read alike get one sum."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...ir.program import Atom, Program
from ...ir.schedule import Schedule
from ..attempt import Attempt


def square(schedule: Schedule, attempt: Attempt) -> Program:
    program = attempt.candidate.squaring(schedule)
    return program if attempt.candidate.uniform else share(program)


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
    atoms = (*(atom._replace(form=form) for atom, form in zip(program.atoms, forms, strict=False)), *sums)
    shared = replace(program, atoms=atoms, outputs=tuple(forms[len(program.atoms) :]))
    return shared.reordered(sorted(place, key=place.__getitem__))
