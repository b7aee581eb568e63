"""Lists the nodes that some outputs need, as an ONNX model."""

from collections import ChainMap
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from subgoal import __version__
from subgoal.exporting.nodes import (
    INPUT,
    REFUSED,
    Node,
    Value,
    ancestors,
    as_index,
    onnx_type,
    stored_type,
)

_OPSET, _IR_VERSION = 20, 9


def branching_model(
    inputs: Mapping[Node, str], condition: Node, outputs: Mapping[str, tuple[Value, Value]]
) -> ModelProto:
    """Each output is the first of its pair if the `condition` holds, and otherwise the second.
    Only the nodes for one side are run."""
    writer = _Writer(inputs)
    before, branches = writer.write([condition]), {}
    for side, name in enumerate(("then_branch", "else_branch")):
        own = {f"{name}/{output}": pair[side] for output, pair in outputs.items()}
        branches[name] = writer.branch(name, own)
    fork = helper.make_node("If", [writer.name(condition)], list(outputs), **branches)
    by_name = {name: x for x, name in inputs.items()}
    results = {name: pair[0] for name, pair in outputs.items()}
    constants = list(writer.constants.values())
    return helper.make_model(
        helper.make_graph([*before, fork], "policy", _ports(by_name), _ports(results), constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="subgoal",
        producer_version=__version__,
    )


def _ports(values: Mapping[str, Value]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, onnx_type(x.dtype), x.shape)
        for name, x in values.items()
    ]


class _Writer:
    """Nodes that do the same to the same inputs are written once."""

    def __init__(self, inputs: Mapping[Node, str]) -> None:
        self.constants: dict[Hashable, TensorProto] = {}
        self._names = ChainMap[Any, str](dict(inputs))
        self._count = 0

    def name(self, x: Value) -> str:
        if isinstance(x, Node):
            return self._names[x]
        x = np.asarray(x, stored_type(x.dtype))
        if (key := (x.dtype, x.shape, x.tobytes())) not in self.constants:
            self.constants[key] = numpy_helper.from_array(x, f"constant{len(self.constants)}")
        return self.constants[key].name

    def branch(self, name: str, outputs: Mapping[str, Value]) -> GraphProto:
        self._names = self._names.new_child()
        nodes, ports = self.write(outputs.values()), {}
        made = {output for each in nodes for output in each.output}
        for spare, x in outputs.items():
            # A branch has to make each of its outputs itself, and only once.
            if (port := self.name(x)) in ports or port not in made:
                nodes.append(helper.make_node("Identity", [port], [port := spare]))
            ports[port] = x
        self._names = self._names.parents
        return helper.make_graph(nodes, name, [], _ports(ports))

    def write(self, outputs: Iterable[Value]) -> list[NodeProto]:
        written = []
        for each in ancestors(outputs):
            if each.op == REFUSED:
                raise each.attributes["error"]
            if each.op == INPUT:
                continue
            if (index := as_index(each)) is not each and index.dtype == each.dtype:
                self._names[each] = self.name(index)
                continue
            inputs = tuple(map(self.name, each.inputs))
            if (key := (each.op, inputs, *each.attributes.items())) not in self._names:
                self._names[key], self._count = f"{each.op}{self._count}", self._count + 1
                count = each.inputs[1].size if each.op == "Split" else 1
                names = [f"{self._names[key]}.{number}" for number in range(count)]
                written.append(helper.make_node(each.op, inputs, names, **each.attributes))
            self._names[each] = f"{self._names[key]}.{each.output}"
        return written
