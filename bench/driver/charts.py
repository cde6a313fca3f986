"""A table as an SVG chart. Each row has a scale of its own, from zero, or all rows have one
logarithmic scale, with dots for bars."""

import math
from html import escape
from statistics import median

from .model import SHARED, STATIC, Table
from .verdicts import Outcome, figure

COLOURS = {STATIC: "#1f5fbf", SHARED: "#7aa7e6"}
PEER_COLOUR = "#a6adb5"
DOT_COLOURS = (COLOURS[STATIC], "#e08a1e", PEER_COLOUR)
PANELS_ACROSS, PANEL_WIDTH = 2, 410
MARGIN, TITLE_HEIGHT, LINE, LABEL_WIDTH, BAR_WIDTH = 16, 52, 17, 112, 225
WIDTH, NAME_WIDTH = MARGIN + PANELS_ACROSS * PANEL_WIDTH, 270


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def panel(row: Outcome, columns: list[str], left: int, top: int) -> list[str]:
    """A bar for each median, and a line across it from the least sample to the greatest."""
    scale = BAR_WIDTH / (max(max(each) for each in row.samples.values()) or 1)
    zero = left + LABEL_WIDTH
    shapes = [text(left, top + 12, row.name, 'font-weight="bold"')]
    for index, column in enumerate((each for each in columns if each in row.samples), start=1):
        samples, y = row.samples[column], top + index * LINE + 2
        least, middle, most = (x * scale for x in (min(samples), median(samples), max(samples)))
        shapes += [
            text(zero - 6, y + 11, column, 'text-anchor="end"'),
            f'<rect x="{zero}" y="{y}" width="{middle:.1f}" height="13" '
            f'fill="{COLOURS.get(column, PEER_COLOUR)}"/>',
            f'<path d="M{zero + least:.1f} {y + 6.5}H{zero + most:.1f}" stroke="#222"/>',
            text(zero + most + 5, y + 11, figure(median(samples))),
        ]
    return shapes


def picture(table: Table, legend: str, height: int, shapes: list[str]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(MARGIN, 22, table.title, 'font-size="15" font-weight="bold"'),
        text(MARGIN, 40, f"{table.unit}; {legend}", 'fill="#555"'),
        *shapes,
        "</svg>\n",
    ])


def bar_chart(table: Table, rows: list[Outcome]) -> str:
    panel_height = (max(len(row.samples) for row in rows) + 2) * LINE
    columns = list(dict.fromkeys(column for row in table.rows for column in row.cells))
    shapes = []
    for index, row in enumerate(rows):
        down, across = divmod(index, PANELS_ACROSS)
        shapes += panel(row, columns, MARGIN + across * PANEL_WIDTH,
                        TITLE_HEIGHT + down * panel_height)
    better = "longer" if table.higher_is_better else "shorter"
    return picture(table, f"{better} is better. Each panel has its own scale.",
                   TITLE_HEIGHT + -(-len(rows) // PANELS_ACROSS) * panel_height, shapes)


def dot_chart(table: Table, rows: list[Outcome]) -> str:
    """A dot for each median, and a tick at the row's limit."""
    values = [median(each) for row in rows for each in row.samples.values()]
    values += [row.limit() or values[0] for row in rows]
    low, high = math.floor(math.log10(max(1, min(values)))), math.ceil(math.log10(max(values)))
    top = TITLE_HEIGHT + 2 * LINE
    bottom = top + len(rows) * LINE

    def x_of(value: float) -> float:
        share = (math.log10(max(1, value)) - low) / max(1, high - low)
        return round(NAME_WIDTH + share * (WIDTH - NAME_WIDTH - 3 * MARGIN), 1)

    def dot(x: float, y: float, colour: str) -> str:
        return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}" fill-opacity="0.85"/>'

    colours = dict(zip(table.rows[0].cells, DOT_COLOURS))
    shapes = []
    for index, (column, colour) in enumerate(colours.items()):
        left = NAME_WIDTH + index * LABEL_WIDTH
        shapes += [dot(left, TITLE_HEIGHT + 8, colour), text(left + 10, TITLE_HEIGHT + 12, column)]
    for power in range(low, high + 1):
        shapes += [f'<path d="M{x_of(10**power)} {top - 8}V{bottom}" stroke="#ddd"/>',
                   text(x_of(10**power), bottom + 14, figure(10**power), 'text-anchor="middle"')]
    for index, row in enumerate(rows):
        y = top + index * LINE
        shapes += [text(NAME_WIDTH - 12, y + 4, row.name, 'text-anchor="end"'),
                   f'<path d="M{NAME_WIDTH} {y}H{x_of(10**high)}" stroke="#eee"/>']
        if limit := row.limit():
            shapes.append(f'<path d="M{x_of(limit)} {y - 7}v14" stroke="#222"/>')
        shapes += [dot(x_of(median(row.samples[column])), y, colours[column])
                   for column in reversed(colours) if column in row.samples]
    return picture(table, "further left is better. A black tick is lanewheel's target.",
                   bottom + 2 * LINE, shapes)


def chart(table: Table, rows: list[Outcome]) -> str:
    return (dot_chart if table.logarithmic else bar_chart)(table, rows)
