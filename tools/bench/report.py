"""Turns timings into a Markdown table and an SVG chart."""

from __future__ import annotations

import math
from collections import defaultdict
from html import escape
from statistics import geometric_mean

Timing = dict[str, float]
Record = dict[str, dict[str, Timing]]  # by case, then by engine


def speedup(engines: dict[str, Timing]) -> float:
    """The fastest peer's time over Tenon's."""
    return min(t["median_s"] for engine, t in engines.items() if engine != "tenon") / engines["tenon"]["median_s"]


def table(record: Record, peers: list[str]) -> str:
    columns = [*peers, "tenon"]
    lines = [f"| case | {' | '.join(columns)} | fastest peer / tenon |", "| --- " * (len(columns) + 2) + "|"]
    for case, engines in record.items():
        timings = [engines.get(column) for column in columns]
        cells = [f"{t['median_s'] * 1e3:.3f} ({t['first_result_s'] * 1e3:.0f})" if t else "-" for t in timings]
        lines.append(f"| {case} | {' | '.join(cells)} | {speedup(engines):.2f} |")
    return "\n".join(lines)


def summary(record: Record, peers: list[str]) -> str:
    families: dict[str, list[dict[str, Timing]]] = defaultdict(list)
    for case, engines in record.items():
        families[case.partition("/")[0]].append(engines)
    lines = []
    for family, cases in families.items():
        speedups = [speedup(engines) for engines in cases]
        lines.append(f"{family}: geometric mean {geometric_mean(speedups):.2f}, worst {min(speedups):.2f}")
        for peer in peers:
            if starts := [e[peer]["first_result_s"] / e["tenon"]["first_result_s"] for e in cases if peer in e]:
                lines.append(f"  first result, {peer} / tenon: geometric mean {geometric_mean(starts):.2f}")
    return "\n".join(lines)


def chart(record: Record) -> str:
    """One bar per case on a logarithmic axis, from a tie: to the right where Tenon is faster."""
    tie, octave, row, top = 290, 80, 20, 50
    bottom = top + row * len(record)
    parts = [f'<text x="{tie}" y="20">Fastest peer\'s time over Tenon\'s</text>']
    for power in range(-1, 5):
        x = tie + octave * power
        parts.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="{"#ddd" if power else "#444"}"/>')
        parts.append(f'<text x="{x}" y="{top - 10}" text-anchor="middle">{2.0**power:g}</text>')
    for position, (case, engines) in enumerate(record.items()):
        ratio, y = speedup(engines), top + row * position
        left, right = sorted([tie, tie + round(octave * math.log2(ratio))])
        colour = "#2a7ab0" if ratio >= 1 else "#c8553d"
        parts.append(f'<text x="8" y="{y + 13}">{escape(case)}</text>')
        parts.append(f'<rect x="{left}" y="{y + 2}" width="{right - left}" height="{row - 6}" fill="{colour}"/>')
        parts.append(f'<text x="{right + 5}" y="{y + 13}">{ratio:.2f}</text>')
    size = f'width="720" height="{bottom + 10}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
