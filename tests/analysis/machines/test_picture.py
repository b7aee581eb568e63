from xml.etree import ElementTree

from subgoal.analysis.machines.machine import Machine, MachineRule
from subgoal.analysis.machines.picture import to_dot, to_svg

MACHINE = Machine(
    (
        MachineRule(0, '<b>&"', "=1+1", 1),
        MachineRule(0, "stay", "\\N", 0),
        MachineRule(1, "bell\a", "back", 0),
        MachineRule(1, "unseen", "back", 1, guessed=True),
    )
)


def test_the_svg_shows_names_as_text_and_an_arrow_for_each_change_of_node():
    svg = ElementTree.fromstring(to_svg(MACHINE))
    texts = [element.text for element in svg.iterfind("{*}text")]
    assert texts == ["node 0", '<b>&" → =1+1', "stay → \\N", "node 1", "bell\\x07 → back"]
    assert len(svg.findall("{*}path")) == 1 + 2


def test_the_graphviz_text_escapes_what_graphviz_would_interpret():
    assert to_dot(MACHINE).splitlines()[4:-1] == [
        "  start -> 0;",
        r'  0 -> 1 [label="<b>&amp;\" → =1+1"];',
        r'  0 -> 0 [label="stay → \\N"];',
        r'  1 -> 0 [label="bell\\x07 → back"];',
    ]
