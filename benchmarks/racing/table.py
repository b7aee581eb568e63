"""The lines of the results table, and their Markdown."""

import statistics
from dataclasses import dataclass, replace

_HEADINGS = {
    "Work": "---",
    "Side": "---",
    "Result": "--:",
    "Ratio": "--:",
    "Target": "---",
    "Met": "---",
    "Steps": "--:",
    "Steps a second": "--:",
    "Start-up, cold / warm": "--:",
    "Peak MB": "--:",
}


@dataclass(frozen=True)
class Line:
    work: str
    side: str
    samples: list[float]
    unit: str
    over: bool = False
    """The work was not finished, so the result is a lower bound."""
    note: str = ""
    ratio: float | None = None
    bound: str = ""
    """`over` or `under`, if the ratio is only a bound."""
    target: str = ""
    met: bool | None = None
    steps: float | None = None
    rate: float | None = None
    cold_start: float | None = None
    warm_start: float | None = None
    peak_bytes: float | None = None

    @property
    def result(self):
        return statistics.median(self.samples)

    def with_costs(self, laps):
        """The medians of what the laps spent."""
        costs = ("steps", "rate", "peak_bytes")
        return replace(self, **{name: median_of(laps, name) for name in costs})

    def under(self, most):
        return replace(self, target=f"under {most:g} {self.unit}", met=self.result < most)

    def with_ratio(self, top, bottom, least=None, most=None):
        """Of two lines' results. A bound that leaves the target open gives no verdict."""
        if top.over and bottom.over:
            return self
        ratio, bound = top.result / bottom.result, "over" * top.over + "under" * bottom.over
        line = replace(self, ratio=ratio, bound=bound)
        if not (wanted := least or most):
            return line
        undecided = bound == ("over" if ratio < wanted else "under")
        met = ratio >= least if least else ratio <= most
        target = f"at {'least' if least else 'most'} {wanted:g}×"
        return replace(line, target=target, met=None if undecided else met)


def median_of(laps, name):
    known = [value for lap in laps if (value := getattr(lap, name))]
    return statistics.median(known) if known else None


def timed(work, side, laps):
    """From the start of a process to its end."""
    over = any(lap.cut_short for lap in laps)
    return Line(work, side, [lap.seconds for lap in laps], "s", over).with_costs(laps)


def markdown(lines):
    rows = [_HEADINGS, _HEADINGS.values()]
    for above, line in zip([None, *lines], lines, strict=False):
        rows.append(["" if above and above.work == line.work else line.work, *_cells(line)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(line):
    result = f"{'over ' * line.over}{_figure(line.result)} {line.unit}"
    if len(line.samples) > 1:
        result += f" ({_figure(min(line.samples))}–{_figure(max(line.samples))})"
    starts = [f"{start:.1f}" for start in (line.cold_start, line.warm_start) if start]
    return [
        line.side,
        ", ".join(filter(None, [result, line.note])),
        f"{line.bound} {line.ratio:.2f}×".strip() if line.ratio else "",
        line.target,
        {True: "yes", False: "no", None: "undecided"}[line.met] if line.target else "",
        _figure(line.steps),
        _figure(line.rate),
        f"{' / '.join(starts)} s" if starts else "",
        _figure(line.peak_bytes and line.peak_bytes / 1e6),
    ]


def _figure(number):
    if not number:
        return ""
    return f"{number:.1f}" if number < 100 else f"{float(f'{number:.3g}'):,.0f}"
