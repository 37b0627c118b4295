"""Text and tables as HTML elements."""

from __future__ import annotations

from html import escape

from ttprobe._views.columns import Column, Table, tone


def tag(name: str, content: str, style: str = "", *, css: str = "") -> str:
    """An element that holds plain text. All of the page's text comes through here."""
    attributes = f' class="{style}"' * bool(style) + f' style="{escape(css)}"' * bool(css)
    return f"<{name}{attributes}>{escape(content)}</{name}>"


def table_element(table: Table) -> str:
    def cell(column: Column, content: str, name: str = "td") -> str:
        if column.verdict and name == "td":
            return f"<td>{tag('span', content, f'badge {tone(content)}')}</td>"
        return tag(name, content, "number" if column.numeric else "")

    head = "".join(cell(column, column.name, "th") for column in table.columns)
    body = "\n".join(f"<tr>{''.join(map(cell, table.columns, row))}</tr>" for row in table.rows)
    title = tag("p", table.title) if table.title else ""
    content = f"<thead><tr>{head}</tr></thead><tbody>\n{body}</tbody>"
    return f'{title}<div class="scroll"><table>{content}</table></div>'
