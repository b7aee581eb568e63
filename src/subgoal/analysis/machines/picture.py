"""Draws a machine as SVG, and writes it for Graphviz. Guessed rules are left out of both."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from subgoal.analysis.machines.machine import Machine, MachineRule

_CHARACTER, _ROW, _PADDING, _LANE, _GAP = 9, 26, 16, 12, 56
_INK, _ACCENT, _TINT = "#1f2937", "#2563eb", "#dbeafe"
_ARROWHEAD = (
    '<marker id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="6" markerHeight="6" '
    f'orient="auto"><path d="M0 0L10 5L0 10z" fill="{_ACCENT}"/></marker>'
)


class _Card(NamedTuple):
    """A node with its rules, one to a row. Arrows leave from the rows that change node."""

    node: int
    rules: list[MachineRule]
    left: int
    top: int
    width: int

    @property
    def right(self) -> int:
        return self.left + self.width

    def middle_of(self, row: int) -> int:
        """Row 0 is the heading."""
        return self.top + row * _ROW + _ROW // 2


def to_dot(machine: Machine) -> str:
    labels = defaultdict(list)
    for rule in machine.observed_rules:
        # Graphviz reads backslashes and HTML entities in a label.
        text = _caption(rule).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        labels[rule.node, rule.next].append(text)
    lines = ["rankdir=LR", "node [shape=circle]", "start [shape=point]"]
    lines.append(f"start -> {machine.start}")
    for (node, following), texts in labels.items():
        label = "\\n".join(texts)
        lines.append(f'{node} -> {following} [label="{label}"]')
    return "digraph machine {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def to_svg(machine: Machine) -> str:
    # An arrow to any card but the next runs above the cards, in a lane kept for its target.
    far = sorted({rule.next for rule in machine.observed_rules if _goes_far(rule)})
    lanes = {node: _PADDING + index * _LANE for index, node in enumerate(far)}
    cards = list(_lay_out(machine, top=_PADDING + (len(far) + bool(far)) * _LANE))
    width = cards[-1].right + _PADDING + _LANE * len(_far_targets(cards[-1].rules))
    height = max(card.middle_of(len(card.rules)) for card in cards) + _ROW // 2 + _PADDING
    first = cards[machine.start]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="14" fill="{_INK}">',
        f"<title>A memory machine with {machine.nodes} node{'s' * (machine.nodes > 1)}</title>",
        f'<defs>{_ARROWHEAD}</defs><rect width="100%" height="100%" rx="8" fill="white"/>',
        _arrow(f"M{_PADDING} {first.middle_of(0)}H{first.left}"),
    ]
    for card in cards:
        parts += [*_draw_card(card), *_draw_arrows(card, cards, lanes)]
    return "\n".join([*parts, "</svg>\n"])


def _lay_out(machine: Machine, top: int) -> Iterator[_Card]:
    left = _GAP
    for node in range(machine.nodes):
        rules = [rule for rule in machine.observed_rules if rule.node == node]
        longest = max(map(_columns, [f"node {node}", *map(_caption, rules)]))
        card = _Card(node, rules, left, top, longest * _CHARACTER + 2 * _PADDING)
        yield card
        left = card.right + _GAP + _LANE * len(_far_targets(rules))


def _draw_card(card: _Card) -> Iterator[str]:
    def text(row: int, content: str, style: str) -> str:
        place = f'x="{card.left + _PADDING}" y="{card.middle_of(row) + 5}"'
        return f"<text {place}{style}>{escape(content)}</text>"

    box = f'<rect x="{card.left}" y="{card.top}" width="{card.width}" rx="6"'
    yield f'{box} height="{_ROW}" fill="{_TINT}"/>'
    yield f'{box} height="{_ROW * (1 + len(card.rules))}" fill="none" stroke="{_INK}"/>'
    yield text(0, f"node {card.node}", ' font-weight="bold"')
    for row, rule in enumerate(card.rules, start=1):
        yield text(row, _caption(rule), "" if rule.next == card.node else f' fill="{_ACCENT}"')


def _draw_arrows(card: _Card, cards: list[_Card], lanes: dict[int, int]) -> Iterator[str]:
    far_targets = _far_targets(card.rules)
    for row, rule in enumerate(card.rules, start=1):
        target, origin = cards[rule.next], f"M{card.right} {card.middle_of(row)}"
        if _goes_far(rule):
            upright = card.right + _LANE * (1 + far_targets.index(rule.next))
            across = f"V{lanes[rule.next]}H{target.left + target.width // 2}"
            yield _arrow(f"{origin}H{upright}{across}V{target.top}")
        elif target is not card:
            yield _arrow(f"{origin}H{target.left - _GAP // 2}V{target.middle_of(0)}H{target.left}")


def _arrow(path: str) -> str:
    stroke = f'stroke="{_ACCENT}" stroke-width="1.5" stroke-linejoin="round"'
    return f'<path d="{path}" fill="none" {stroke} marker-end="url(#head)"/>'


def _goes_far(rule: MachineRule) -> bool:
    return rule.next not in (rule.node, rule.node + 1)


def _far_targets(rules: list[MachineRule]) -> list[int]:
    return sorted({rule.next for rule in rules if _goes_far(rule)})


def _caption(rule: MachineRule) -> str:
    """XML has no way to hold a control character, so those are written as escapes."""
    text = f"{rule.state} → {rule.goal}"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
