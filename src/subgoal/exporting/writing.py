"""Lists the nodes that some outputs need, as an ONNX model."""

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


def plain_model(inputs: Mapping[Node, str], outputs: Mapping[str, Value]) -> ModelProto:
    return _model(_Writer(dict(inputs)).graph(outputs), inputs)


def branching_model(
    inputs: Mapping[Node, str], condition: Node, outputs: Mapping[str, tuple[Value, ...]]
) -> ModelProto:
    """Each output is the first of its pair if the `condition` holds, and otherwise the second.
    Only the nodes for one side are run."""
    writer = _Writer(dict(inputs))
    before, branches = writer.write([condition]), {}
    for side, name in enumerate(("then_branch", "else_branch")):
        own = {f"{name}/{output}": pair[side] for output, pair in outputs.items()}
        branches[name] = _Writer(dict(writer.names), f"{name}/").graph(own)
    fork = helper.make_node("If", [writer.name(condition)], list(outputs), **branches)
    results = _ports({name: pair[0] for name, pair in outputs.items()})
    graph = helper.make_graph([*before, fork], "policy", [], results, writer.constants)
    return _model(graph, inputs)


def _model(graph: GraphProto, inputs: Mapping[Node, str]) -> ModelProto:
    graph.input.extend(_ports({name: x for x, name in inputs.items()}))
    return helper.make_model(
        graph,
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
    """Of one graph. Nodes that do the same to the same inputs are written once.

    A branch holds its own constants, because a runtime hands outer ones in anew on every run.
    """

    def __init__(self, names: dict[Any, str], prefix: str = "") -> None:
        self.names, self._prefix = names, prefix
        self._constants: dict[Hashable, TensorProto] = {}

    @property
    def constants(self) -> list[TensorProto]:
        return list(self._constants.values())

    def name(self, x: Value) -> str:
        if isinstance(x, Node):
            return self.names[x]
        x = np.asarray(x, stored_type(x.dtype))
        if (key := (x.dtype, x.shape, x.tobytes())) not in self._constants:
            name = f"{self._prefix}constant{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(x, name)
        return self._constants[key].name

    def graph(self, outputs: Mapping[str, Value]) -> GraphProto:
        nodes = self.write(outputs.values())
        made, renamed = {name for each in nodes for name in each.output}, dict[str, str]()
        for port, x in outputs.items():
            # A graph has to make each of its outputs itself, and only once.
            if (name := self.name(x)) in made and name not in renamed:
                renamed[name] = port
            else:
                nodes.append(helper.make_node("Identity", [name], [port]))
        for each in nodes:
            for names in each.input, each.output:
                names[:] = [renamed.get(name, name) for name in names]
        return helper.make_graph(
            nodes, f"{self._prefix}policy", [], _ports(outputs), self.constants
        )

    def write(self, outputs: Iterable[Value]) -> list[NodeProto]:
        written: list[NodeProto] = []
        for each in ancestors(outputs):
            if each.op == REFUSED:
                raise each.attributes["error"]
            if each.op == INPUT or each in self.names:
                continue
            if (index := as_index(each)) is not each and index.dtype == each.dtype:
                self.names[each] = self.name(index)
                continue
            inputs = tuple(map(self.name, each.inputs))
            if (key := (each.op, inputs, *each.attributes.items())) not in self.names:
                self.names[key] = f"{self._prefix}{each.op}{len(written)}"
                count = each.inputs[1].size if each.op == "Split" else 1 + (each.op == "TopK")
                names = [f"{self.names[key]}.{number}" for number in range(count)]
                written.append(helper.make_node(each.op, inputs, names, **each.attributes))
            self.names[each] = f"{self.names[key]}.{each.output}"
        return written
