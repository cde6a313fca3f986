"""A table as an SVG bar chart. Each row has a scale of its own, from zero."""

from html import escape
from statistics import median

from .model import SHARED, STATIC, Table
from .verdicts import Outcome, figure

COLOURS = {STATIC: "#1f5fbf", SHARED: "#7aa7e6"}
PEER_COLOUR = "#a6adb5"
PANELS_ACROSS, PANEL_WIDTH = 2, 410
MARGIN, TITLE_HEIGHT, LINE, LABEL_WIDTH, BAR_WIDTH = 16, 52, 17, 112, 225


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


def chart(table: Table, rows: list[Outcome]) -> str:
    panel_height = (max(len(row.samples) for row in rows) + 2) * LINE
    width = MARGIN + PANELS_ACROSS * PANEL_WIDTH
    height = TITLE_HEIGHT + -(-len(rows) // PANELS_ACROSS) * panel_height
    better = "longer" if table.higher_is_better else "shorter"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        text(MARGIN, 22, table.title, 'font-size="15" font-weight="bold"'),
        text(MARGIN, 40, f"{table.unit}; {better} is better. Each panel has its own scale.",
             'fill="#555"'),
    ]
    for index, row in enumerate(rows):
        down, across = divmod(index, PANELS_ACROSS)
        shapes += panel(row, list(table.rows[0].cells), MARGIN + across * PANEL_WIDTH,
                        TITLE_HEIGHT + down * panel_height)
    return "\n".join([*shapes, "</svg>\n"])
