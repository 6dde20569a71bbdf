"""Draws a few turns of a trace's first block as an SVG, as in tuning.md.

Usage: draw_turns.py TRACE.json PICTURE.svg
"""

import json
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

TURNS = 3  # Of the first team, from a quarter of the way through the trace.
WIDTH, LEFT, RIGHT, TOP, ROW = 860, 150, 20, 44, 58
WORK, TURN, PRODUCT = "#b2f2bb", "#e8590c", "#1971c2"
WAITS = {"products": "#a5d8ff", "the turn": "#ffd8a8", "": "#dee2e6"}
LEGEND = (
    (WORK, "works"),
    (WAITS["products"], "issues or awaits products"),
    (WAITS["the turn"], "awaits the turn"),
    (WAITS[""], "awaits a stage"),
    (TURN, "holds the turn"),
    (PRODUCT, "product in flight"),
)


class Slice(NamedTuple):
    thread: int
    name: str
    begin: float
    end: float


def read(path: Path) -> tuple[dict[int, str], list[Slice]]:
    """The teams of the first block, and their waits and holds."""
    events = json.loads(path.read_text(encoding="utf-8"))["traceEvents"]
    events = [e for e in events if e["pid"] == events[0]["pid"]]
    teams = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    ends = {e["id2"]["local"]: e["ts"] for e in events if e["ph"] == "e"}
    slices = []
    for e in events:
        if e.get("cat") == "wait":
            slices.append(Slice(e["tid"], e["name"], e["ts"], e["ts"] + e["dur"]))
        elif e["ph"] == "b":
            held = e["name"].rsplit(": ", 1)[1]
            slices.append(Slice(e["tid"], held, e["ts"], ends[e["id2"]["local"]]))
    return teams, slices


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def label(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(teams: dict[int, str], slices: list[Slice]) -> str:
    turns = [s.begin for s in slices if s.name == "turn" and s.thread == min(teams)]
    if len(turns) < 2 * TURNS:
        sys.exit(f"the first team takes {len(turns)} turns, and the picture needs {2 * TURNS}")
    start, stop = turns[len(turns) // 4], turns[len(turns) // 4 + TURNS]
    scale = (WIDTH - LEFT - RIGHT) / (stop - start)

    def bar(s: Slice, y: int, height: int, fill: str) -> str:
        begin, end = max(s.begin, start), min(s.end, stop)
        return box(LEFT + (begin - start) * scale, y, (end - begin) * scale, height, fill)

    parts = []
    x = 16.0
    for fill, words in LEGEND:
        parts += [box(x, 14, 12, 12, fill), label(x + 17, 24, words)]
        x += 36 + 6.4 * len(words)
    y = TOP
    for thread, name in teams.items():
        parts += [label(16, y + 23, name), bar(Slice(thread, "", start, stop), y + 8, 22, WORK)]
        products = 0
        for s in slices:
            if s.thread != thread or s.end <= start or s.begin >= stop:
                continue
            if s.name.startswith("wait for "):
                parts.append(bar(s, y + 8, 22, WAITS.get(s.name[9:], WAITS[""])))
            elif s.name == "turn":
                parts.append(bar(s, y, 6, TURN))
            elif s.name == "product":  # Two may be in flight.
                parts.append(bar(s, y + 33 + 6 * (products % 2), 4, PRODUCT))
                products += 1
        y += ROW
    y -= 14
    parts.append(box(LEFT, y, WIDTH - LEFT - RIGHT, 1, "#57606a"))
    for tick in range(int(stop - start) + 1):
        x = LEFT + tick * scale
        parts += [box(x, y, 1, 5, "#57606a"), label(x, y + 19, f"{tick} µs", "middle")]
    height = y + 32
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
            f'width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12" '
            'fill="#1f2328">',
            "<title>Teams taking turns</title>",
            f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
            *parts,
            "</svg>\n",
        )
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(draw(*read(Path(sys.argv[1]))), encoding="utf-8")
