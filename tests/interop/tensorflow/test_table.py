"""The table of converters, against TensorFlow's registry and against what it builds."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.op_def_pb2 import OpList

from graphlab.core.spec import definitions
from graphlab.interop.tensorflow.importer import from_graph_def
from graphlab.interop.tensorflow.names import NAMES
from graphlab.interop.tensorflow.node import TABLE
from tests.interop.tensorflow.test_cases import CASES, PUBLIC

REGISTRY = PUBLIC.parent / "tensorflow-op-defs/ops.pb"
ROOT = Path(__file__).parents[3]


@pytest.mark.filterwarnings("ignore:.*custom gradient")
def test_each_name_stands_for_the_node_that_is_built():
    built = defaultdict(set)
    for case in CASES.values():
        (file,) = (file for file in case.iterdir() if file.name.startswith("graph."))
        data, binary = file.read_bytes(), file.name.endswith(".pb")
        message = GraphDef.FromString(data) if binary else text_format.Parse(data, GraphDef())
        theirs = {node.name: node.op for node in message.node}
        for operation in from_graph_def(message).operations:
            name = operation.name
            while name and name not in theirs:  # a part of a node lies in its scope
                name = name.rpartition("/")[0]
            built[theirs.get(name)].add(operation.type)
    assert set(NAMES) <= set(definitions) and len(built) > 150
    for op_type in built.keys() & TABLE.keys():
        claimed = {ours for ours, names in NAMES.items() if op_type in names}
        assert not claimed or claimed & built[op_type], op_type


@pytest.mark.skipif(not REGISTRY.exists(), reason="TensorFlow's op registry is not at hand")
def test_each_converter_takes_its_ops_inputs_and_names_its_ports():
    registry = {op.name: op for op in OpList.FromString(REGISTRY.read_bytes()).op}
    for op_type, converter in TABLE.items():
        op = registry[op_type]
        count = sum(2 if arg.number_attr or arg.type_list_attr else 1 for arg in op.input_arg)
        converter.signature.bind(None, *range(count))
        ports = tuple(arg.name for arg in op.output_arg)
        assert converter.ports[: len(ports)] == (ports if len(ports) > 1 else ()), op_type


def test_the_names_need_no_extra():
    code = "import sys, graphlab.interop.tensorflow.names; assert 'tensorboard' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
