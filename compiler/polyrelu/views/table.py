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
    """The first column names the row, and an empty column is not shown. Those in `summed` get a total,
    and in HTML `bar`, or the last of them, gets a bar. A shortened table still has its last `kept` rows."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[Row]
    summed: tuple[str, ...] = ()
    note: str = ""
    bar: str = ""
    kept: int = 0

    def _sum(self, label: str, rows: Sequence[Row]) -> Row:
        cells: list[Any] = [[row[k] for row in rows if row[k] is not None] for k in range(len(self.columns))]
        named = zip(self.columns[1:], cells[1:], strict=True)
        return (label, *(sum(each) if each and name in self.summed else None for name, each in named))

    def _body(self, most: int | None) -> list[Row]:
        """Rows past `most` become one, so that the columns still add up."""
        rows = list(self.rows)
        if most is not None and len(rows) > most:
            merged = slice(most - 1 - self.kept, len(rows) - self.kept)
            rows[merged] = [self._sum(f"{len(rows[merged]):,} more", rows[merged])]
        return rows + [self._sum("total", self.rows)] * bool(self.summed)

    def _sides(self) -> dict[int, str]:
        """How each column that is shown is aligned."""
        return {
            k: "left" if not k or any(isinstance(row[k], str) for row in self.rows) else "right"
            for k in range(len(self.columns))
            if any(row[k] is not None for row in self.rows)
        }

    def text(self, most: int | None = None) -> str:
        sides, rows = self._sides(), [self.columns, *self._body(most)]
        grid = [[shown(row[k]) for k in sides] for row in rows]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        formats = [
            f"{'<' if side == 'left' else '>'}{w}" for side, w in zip(sides.values(), widths, strict=True)
        ]
        lines = ["  " + "  ".join(map(format, row, formats)).rstrip() for row in grid]
        return "\n".join([self.title + f" ({self.note})" * bool(self.note), *lines])

    def html(self, most: int | None = None) -> str:
        sides, body = self._sides(), self._body(most)

        def cells(tag: str, row: Row, style: str = "") -> str:
            return "".join(
                f'<{tag} style="text-align:{side}{style}">{escape(shown(row[k]))}</{tag}>'
                for k, side in sides.items()
            )

        lines = [cells("td", row) for row in body]
        if self.summed:
            sizes: list[Any] = [row[self.columns.index(self.bar or self.summed[-1])] for row in body[:-1]]
            top = max(sizes, default=0) or 1
            for k, size in enumerate(sizes):
                bar = f"width:{size / top * 100:.0f}%;height:.7em;background:#7aa6d6"
                lines[k] += f'<td style="min-width:7em"><div style="{bar}"></div></td>'
            lines[-1] = cells("td", body[-1], ";font-weight:bold")
        note = f" <small>({escape(self.note)})</small>" * bool(self.note)
        rows = "".join(f"<tr>{line}</tr>" for line in lines)
        return (
            f'<table><caption style="text-align:left">{escape(self.title)}{note}</caption>'
            f"<thead><tr>{cells('th', self.columns)}</tr></thead><tbody>{rows}</tbody></table>"
        )

    def to_json(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]
