"""A summary's title and tables, as text and as HTML. Labels stay plain text in both."""

from html import escape
from typing import Any

SHOWN_ROWS = 60  # of a table; the summary's attributes hold them all

type Records = list[dict[str, str]]


def plain(name: Any) -> str:
    """On one line, and with nothing that a terminal would obey."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def as_text(title: str, *tables: Records) -> str:
    def aligned(table: list[list[str]]) -> str:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ("  ".join(map(str.ljust, row, widths, strict=True)) for row in table)
        return "\n".join(map(str.rstrip, rows))

    return "\n\n".join([title, *(aligned(_cells(records)) for records in tables)])


def as_html(title: str, *tables: Records) -> str:
    def line(cells: list[str], tag: str) -> str:
        opening = f'<{tag} style="text-align: left">'
        return f"<tr>{''.join(f'{opening}{escape(c)}</{tag}>' for c in cells)}</tr>"

    html = f"<p>{escape(title)}</p>"
    for header, *rows in map(_cells, tables):
        body = "".join(line(row, "td") for row in rows)
        html += (
            f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"
        )
    # These classes stop Jupyter from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _cells(records: Records) -> list[list[str]]:
    """A header and its rows, less the columns that are blank throughout."""
    shown = records[:SHOWN_ROWS]
    header = [key for key in shown[0] if any(record[key] for record in shown)]
    rows = [[record[key] for key in header] for record in shown]
    if n_more := len(records) - len(shown):
        rows.append([f"and {n_more:,} more", *[""] * (len(header) - 1)])
    return [header, *rows]
