"""Pieces of HTML. All text that they are given stays text."""

import base64
from html import escape

from matplotlib.figure import Figure

from . import charts, tables

_STYLE = f"""
body {{ font: 15px/1.4 system-ui, sans-serif; max-width: 1600px; margin: 2em auto; padding: 0 1em }}
p, li {{ max-width: 65em }}
img {{ max-width: 100%; vertical-align: top }}
table {{ border-collapse: collapse; margin-bottom: 1em }}
th, td {{ padding: 2px 10px; text-align: left; border-bottom: 1px solid #e8e8e8 }}
.number {{ text-align: right; font-variant-numeric: tabular-nums }}
.win {{ color: {charts.COLOURS["win"]} }}
.loss {{ color: {charts.COLOURS["loss"]} }}
"""


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>\n"


def bullets(items: list[str]) -> str:
    return "<ul>\n" + "".join(tag("li", item) for item in items) + "</ul>\n" if items else ""


def table(source: tables.Table) -> str:
    def cells(name: str, texts: list[str]) -> str:
        return "".join(
            f'<{name} class="{"number" if numeric else "text"}">{escape(text)}</{name}>'
            for text, numeric in zip(texts, source.numeric, strict=True)
        )

    body = "".join(
        f'<tr class="{kind}">{cells("td", line)}</tr>\n'
        for line, kind in zip(source.lines, source.verdicts, strict=True)
    )
    return f"<table>\n<tr>{cells('th', source.headings)}</tr>\n{body}</table>\n" if body else ""


def image(figure: Figure, description: str) -> str:
    data = base64.b64encode(charts.render(figure, "svg")).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">\n'


def document(title: str, summary: str, sections: dict[str, str]) -> str:
    """The summary, the contents, and then the sections that are not empty. Both hold HTML."""
    anchors = {name: escape(name.lower().replace(" ", "-")) for name in sections if sections[name]}
    links = "".join(
        f'<li><a href="#{to}">{escape(name)}</a></li>\n' for name, to in anchors.items()
    )
    parts = [
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<style>{_STYLE}</style>\n',
        tag("title", title),
        tag("h1", title),
        tag("h2", "Summary") + summary,
        tag("h2", "Contents") + f"<nav><ul>\n{links}</ul></nav>\n",
        *(
            f'<section id="{anchor}">\n{tag("h2", name)}{sections[name]}</section>\n'
            for name, anchor in anchors.items()
        ),
    ]
    return "".join(parts) + "</html>\n"
