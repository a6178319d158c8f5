"""A table of figures, as text, HTML or JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

Cell = str | int | float | None
Row = tuple[Cell, ...]


def shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}"
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Table:
    """The first column names the row. Those in `summed` get a total, and in HTML the last of them a bar."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[Row]
    summed: tuple[str, ...] = ()
    note: str = ""

    def _sum(self, label: str, rows: Sequence[Row]) -> Row:
        cells: list[Any] = list(zip(*rows, strict=True)) or [()] * len(self.columns)
        sums = (sum(cells[k]) if name in self.summed else None for k, name in enumerate(self.columns) if k)
        return (label, *sums)

    def _body(self, most: int | None) -> list[Row]:
        """Rows past `most` become one, so that the columns still add up."""
        rows = list(self.rows)
        if most is not None and len(rows) > most:
            rows[most - 1 :] = [self._sum(f"{len(rows) - most + 1:,} more", rows[most - 1 :])]
        return rows + [self._sum("total", self.rows)] * bool(self.summed)

    def _numeric(self) -> list[bool]:
        return [
            k > 0 and not any(isinstance(row[k], str) for row in self.rows) for k in range(len(self.columns))
        ]

    def text(self, most: int | None = None) -> str:
        grid = [self.columns, *(tuple(map(shown, row)) for row in self._body(most))]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        formats = [f"{'>' if right else '<'}{w}" for right, w in zip(self._numeric(), widths, strict=True)]
        lines = ["  " + "  ".join(map(format, row, formats)).rstrip() for row in grid]
        return "\n".join([self.title + f" ({self.note})" * bool(self.note), *lines])

    def html(self, most: int | None = None) -> str:
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def cells(tag: str, row: Row) -> str:
            pairs = zip(sides, map(shown, row), strict=True)
            return "".join(f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>' for side, text in pairs)

        body = self._body(most)
        lines = [cells("td", row) for row in body]
        if self.summed:
            sizes: list[Any] = [row[self.columns.index(self.summed[-1])] for row in body[:-1]]
            top = max(sizes, default=0) or 1
            for k, size in enumerate(sizes):
                bar = f"width:{size / top * 100:.0f}%;height:.7em;background:#7aa6d6"
                lines[k] += f'<td style="min-width:7em"><div style="{bar}"></div></td>'
            lines[-1] = cells("th", body[-1])
        note = f" <small>({escape(self.note)})</small>" * bool(self.note)
        rows = "".join(f"<tr>{line}</tr>" for line in lines)
        return (
            f'<table><caption style="text-align:left">{escape(self.title)}{note}</caption>'
            f"<thead><tr>{cells('th', self.columns)}</tr></thead><tbody>{rows}</tbody></table>"
        )

    def to_json(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]
