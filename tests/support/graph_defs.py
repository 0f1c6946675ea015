"""GraphDefs written by hand, in text form."""

import json

from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef


def attr(value):
    """A string is taken as the text of an AttrValue."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return f"list {{ i: {value} }}"
    return f"{ {bool: 'b', int: 'i', float: 'f'}[type(value)] }: {value}"


def node(name, op, *inputs, **attrs):
    edges = " ".join(f"input: {json.dumps(edge)}" for edge in inputs)
    values = " ".join(f'attr {{ key: "{k}" value {{ {attr(v)} }} }}' for k, v in attrs.items())
    return f'node {{ name: "{name}" op: "{op}" {edges} {values} }}\n'


def dims(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def placeholder(name, *shape, dtype="DOUBLE"):
    return node(name, "Placeholder", dtype=f"type: DT_{dtype}", shape=f"shape {{ {dims(shape)} }}")


def const(name, values, *shape, dtype="DOUBLE", after=(), **more):
    field = {"DOUBLE": "double_val", "INT32": "int_val", "HALF": "half_val", "STRING": "string_val"}
    tensor = f"dtype: DT_{dtype} tensor_shape {{ {dims(shape)} }} {field[dtype]}: {values}"
    attrs = {"dtype": f"type: DT_{dtype}", "value": f"tensor {{ {tensor} }}"}
    return node(name, "Const", *after, **attrs, **more)


def call(name, function, *inputs, **more):
    return node(name, "PartitionedCall", *inputs, f=f'func {{ name: "{function}" }}', **more)


def function(name, result, *nodes):
    """It takes one tensor, x."""
    ports = 'input_arg { name: "x" type: DT_DOUBLE } output_arg { name: "y" type: DT_DOUBLE }'
    body = "".join(text.replace("node {", "node_def {", 1) for text in nodes)
    ret = f'ret {{ key: "y" value: "{result}" }}'
    return f'function {{ signature {{ name: "{name}" {ports} }} {body} {ret} }}\n'


def text(*nodes, functions=(), producer=1000):
    return (
        f"{''.join(nodes)}library {{ {''.join(functions)} }} versions {{ producer: {producer} }}\n"
    )


def graph_def(*nodes, **more):
    return text_format.Parse(text(*nodes, **more), GraphDef())
