"""What the explorer's formulas mean, in NumPy and by brute force. No rule is called here."""

import ast
import copy
import functools
import math

import numpy as np

import graphlab as gl
from graphlab.core.spec import built_in
from graphlab.ops.array.indexing import full_key
from graphlab.ops.framework.define import functions
from graphlab.ops.framework.formulas import broadcast_axes
from graphlab.ops.nn.convolution import settings_of, transposed_settings


class _ByElement(ast.NodeTransformer):
    """`if`, `and`, `or` and chained comparisons apply to each element, and .T to each matrix."""

    def call(self, name, *arguments):
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

    def visit_Name(self, node):
        return ast.Name(node.id.removeprefix(":"), ast.Load())

    def visit_IfExp(self, node):
        self.generic_visit(node)
        return self.call("where", node.test, node.body, node.orelse)

    def visit_BoolOp(self, node):
        self.generic_visit(node)
        return self.call(f"logical_{type(node.op).__name__.lower()}", *node.values)

    def visit_Compare(self, node):
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        links = (ast.Compare(sides[i], [sign], [sides[i + 1]]) for i, sign in enumerate(node.ops))
        return functools.reduce(functools.partial(self.call, "logical_and"), links)

    def visit_Attribute(self, node):
        assert node.attr == "T"
        return self.call("matrix_transpose", self.visit(node.value))


def _adjoint(linear, grad, shape):
    """Element i is the sum of grad × what a 1 at i contributes."""
    units = np.eye(math.prod(shape)).reshape(math.prod(shape), *shape)
    return np.reshape([np.sum(grad * linear(unit)) for unit in units], shape)


def _matching(grad, y, x):
    """The samples' numbers all differ, so equal numbers are copies."""
    return np.reshape([grad[y == value].sum() for value in x.ravel()], x.shape)


def _meanings(op, grads, receiver):
    def routed(grad, x):
        return sum(
            _matching(g, y, x)
            for g, y in zip(grads, op.outputs, strict=True)
            if y.dtype.kind == "f"
        )

    def added(grad, key):
        total = np.zeros(receiver.shape)
        np.add.at(total, key, grad)
        return total

    def zeroed(grad, key):
        grad = np.array(grad)
        grad[key] = 0
        return grad

    def items(grad, x):
        kept = np.zeros(x.shape)
        if x.size:
            kept[: len(grad)] = grad[: len(x)]
        return kept

    def others(x):
        product = np.zeros(x.shape)
        for index in np.ndindex(x.shape):
            rest = x.copy()
            rest[index] = 1
            product[index] = np.broadcast_to(rest.prod(op.axis, keepdims=True), x.shape)[index]
        return product

    def cofactors(grad, x):
        def products(unit):  # a product holds an element if it changes with it
            return np.cumprod(np.where(unit, 1, x), op.axis) - np.cumprod(
                np.where(unit, 0, x), op.axis
            )

        return _adjoint(products, grad, x.shape)

    def conv(x, weight):
        transposed = op.type == "ConvTranspose"
        settings = (
            transposed_settings(rank=weight.ndim - 2, **op.attrs) if transposed else settings_of(op)
        )
        return gl.ops.conv(x, weight, **settings)

    def winners(x):
        return [np.flatnonzero(x == top)[0] for top in gl.ops.max_pool(x, **op.attrs).ravel()]

    def indexed(subscripts, *factors):
        given, kept = subscripts.split("->")
        total = np.zeros(receiver.shape)
        for index in np.ndindex(receiver.shape):
            unit = np.zeros(receiver.shape)
            unit[index] = 1
            total[index] = np.einsum(f"{given},{kept}->", *factors, unit)
        return total

    def one_hot(labels, ignored=None):
        classes = np.arange(receiver.shape[-1])
        return 1.0 * (classes == labels[..., None]) * (classes != ignored)

    return {
        **{
            f.__name__: f
            for f in (routed, zeroed, items, others, cofactors, conv, indexed, one_hot)
        },
        **{f.__name__: functools.partial(f, keepdims=True) for f in (np.sum, np.mean, np.var)},
        "π": math.pi,
        "placed": added,
        "to_rows": lambda grad, ids: added(grad, ids),
        "copied": lambda grad: grad + np.zeros(receiver.shape),
        "reshaped": lambda grad, x: grad.reshape(x.shape),
        "joined": np.concatenate,
        "sums_to_end": lambda g: _adjoint(lambda x: np.cumsum(x, op.axis), g, receiver.shape),
        "spread": lambda g, weight: _adjoint(lambda x: conv(x, weight), g, receiver.shape),
        "windowed": lambda g, x: _adjoint(lambda weight: conv(x, weight), g, receiver.shape),
        "avg_pool": lambda x: gl.ops.avg_pool(x, **op.attrs),
        "shared": lambda g: _adjoint(lambda x: gl.ops.avg_pool(x, **op.attrs), g, receiver.shape),
        "to_largest": lambda g, x: _matching(g, gl.ops.max_pool(x, **op.attrs), x),
        "at_largest": lambda g, x: g.ravel()[winners(x)].reshape(receiver.shape),
    }


def _lined_up(op, names):
    """What a reader does unasked: line up a reduced tensor, a channel's number, or a vector."""
    if op.attrs.get("keepdims") is False and op.attrs.get("axis") is not None:
        return {name: np.expand_dims(names[name], op.axis) for name in ("grad", "y")}
    if op.type in ("NllLoss", "CrossEntropy"):
        return {"grad": names["grad"][..., None]}
    if op.type == "BatchNorm":
        shape = np.where(np.arange(op.x.ndim) == op.axis % op.x.ndim, -1, 1)
        per_channel = [name for name in names if name.startswith(("scale", "statistics_"))]
        return {name: names[name].reshape(shape) for name in per_channel}
    if op.type == "MatMul":
        a, b = np.atleast_2d(op.a), op.b[:, None] if op.b.ndim == 1 else op.b
        return {"a": a, "b": b, "grad": names["grad"].reshape((a @ b).shape)}
    return {}


def value_of(formula, op, grads, slot, helpers):
    """What a formula says is sent to one input."""
    receiver = op.inputs[slot]
    spec = built_in[op.type].spec
    named = {
        name: getattr(op, name)
        for name in (*op.attrs, *(p.name for p in spec.inputs + spec.outputs))
    }
    names = {**named, "grad": grads[0] if len(grads) == 1 and op.type != "Split" else grads}
    for port, held in [*named.items(), ("grad", grads)]:
        if isinstance(held, list):
            names |= {f"{port}_{i}": item for i, item in enumerate(held)}
    names |= {"key": full_key(op)} if "key" in names else {}
    names |= _lined_up(op, names)
    if op.type == "Linear" and slot < 2:
        names |= {n: names[n].reshape(-1, names[n].shape[-1]) for n in ("x", "grad")}
    scope = functions | helpers
    scope |= _meanings(op, grads, receiver) | {f".{name}": x for name, x in names.items()}
    for letter, expression in [*reversed(formula.definitions), ("result", formula.whole)]:
        tree = ast.Expression(_ByElement().visit(copy.deepcopy(expression)))
        scope[letter] = eval(compile(ast.fix_missing_locations(tree), "<formula>", "eval"), scope)
    return _fitted(np.asarray(scope["result"], float), op, receiver)


def _fitted(value, op, receiver):
    """Only an op that broadcasts has the engine sum for it, and only then does the strip say so."""
    if op.type == "MatMul":
        batch = broadcast_axes(value.shape[:-2], receiver.shape[:-2])
        return value.sum(batch).reshape(receiver.shape)
    if widen := built_in[op.type].broadcast_shape:
        wide = widen(receiver.shape, op.outputs[0].shape)
        value = np.broadcast_to(value, wide).sum(broadcast_axes(wide, receiver.shape))
    if value.shape == ():
        return np.broadcast_to(value, receiver.shape)
    assert op.type == "Linear" or np.squeeze(value).shape == np.squeeze(receiver).shape
    return value.reshape(receiver.shape)
