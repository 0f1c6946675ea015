"""Einstein summation."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError, UnsupportedOpError
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Array, Shape, Tensor, TensorType, is_known, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.indexing import size_along
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.define import Op, builtin, endpoint
from graphlab.ops.framework.dispatch import as_tensor, call, type_of
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.framework.summing import LONG_SUM


def spelled_out(subscripts: str, shapes: Sequence[Shape]) -> tuple[list[str], str]:
    """A letter for every axis of each operand and of the result: no "...", nothing implicit."""
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise ShapeError(f"{subscripts!r} names {len(terms)} operands, not {len(shapes)}")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    most_dotted = 0
    for i, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        named = term.replace("...", "", 1)
        if shape is None and named != term:
            raise ShapeError(f"'...' needs the rank of operand {i}, which is unknown")
        dotted = 0 if shape is None else len(shape) - len(named)
        if set(named) - set(string.ascii_letters) or dotted < 0 or (dotted and named == term):
            raise ShapeError(f"{term!r} does not give one letter to each axis of operand {i}")
        terms[i] = term.replace("...", spare[:dotted][::-1])  # lined up from the right
        most_dotted = max(most_dotted, dotted)
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    if most_dotted and "..." not in result:
        raise ShapeError("the result needs '...' too")
    result = result.replace("...", spare[:most_dotted][::-1], 1)
    if len(set(result)) < len(result) or set(result) - set("".join(terms)):
        raise ShapeError(f"each letter of the result, {result!r}, must come once from an operand")
    return terms, result


def _infer_einsum(operands: list[TensorType], subscripts: str) -> TensorType:
    terms, result = spelled_out(subscripts, [operand.shape for operand in operands])
    sizes: dict[str, set[int | None]] = {}
    for term, operand in zip(terms, operands, strict=True):
        shape = operand.shape or (None,) * len(term)
        for letter, size in zip(term, shape, strict=True):
            sizes.setdefault(letter, set()).add(size)
            on_diagonal = shapes_fit((size,), (shape[term.index(letter)],))
            if len(sizes[letter] - {1, None}) > 1 or not on_diagonal:
                raise ShapeError(f"the axes called {letter!r} differ in size")
    shape = tuple((sizes[c] - {1, None} or sizes[c] - {1} or {1}).pop() for c in result)
    return TensorType(np.result_type(*(operand.dtype for operand in operands)), shape)


def _einsum(operands: list[Array], subscripts: str) -> Array:
    dtype = np.result_type(*(operand.dtype for operand in operands))
    worth_planning = len(operands) > 1 and min(operand.size for operand in operands) > 64
    is_long = dtype.kind == "f" and max(max(x.shape, default=0) for x in operands) > LONG_SUM
    operands = [operand.astype(float if is_long else dtype, copy=False) for operand in operands]
    return xp.einsum(subscripts, *operands, optimize=worth_planning).astype(dtype, copy=False)


def _einsum_formula(op: Op) -> Formulas:
    """The same sum of products, with the gradient in one operand's place."""
    terms, result = spelled_out(op.subscripts, [x.shape for x in op.operands])
    factors = [(f"operands_{i}", term) for i, term in enumerate(terms)]
    formulas = []
    for i, term in enumerate(terms):
        names, letters = zip(("grad", result), *factors[:i], *factors[i + 1 :], strict=True)
        formulas.append(f"indexed('{','.join(letters)}->{term}', {', '.join(names)})")
    return (formulas,)


@builtin(
    "Einsum",
    "A sum of products, written in Einstein's notation.",
    inputs=("*operands",),
    forward=_einsum,
    infer=_infer_einsum,
    required=[Attribute("subscripts", "string")],
    view=True,
    traits=[Trait.MATRIX_PRODUCT],
    formula=_einsum_formula,
    samples=[
        sample(subscripts, *(floats(*shape) for shape in shapes))
        for subscripts, *shapes in [
            ("ij,jk->ik", (2, 3), (3, 2)),
            ("ba,Cb", (2, 3), (4, 2)),
            ("ij->", (2, 3)),
            ("ii", (3, 3)),
            ("iij,k->ki", (2, 2, 3), (2,)),
            ("...ij,...j->...i", (2, 1, 2, 3), (3, 3)),
            ("i,i,->i", (1,), (3,), ()),
            ("ij,ij->", (2, 3), (2, 1)),
        ]
    ],
)
def einsum_grad(op: Op, grad: Tensor) -> Tensor:
    """The gradient and the operand change places in the subscripts."""
    terms, result = spelled_out(op.subscripts, [type_of(x).shape for x in op.operands])
    return [to_operand(i, [*terms, result], [*op.operands, grad]) for i in range(len(terms))]


def to_operand(i: int, terms: list[str], tensors: list[Tensor]) -> Tensor:
    """Contract all tensors but the i-th into the shape of the i-th."""
    term, x = terms.pop(i), tensors.pop(i)
    # An axis that no other tensor has was summed alone; a repeated one was a diagonal.
    kept = [c in "".join(terms) and term.index(c) == axis for axis, c in enumerate(term)]
    letters = "".join(c for c, keep in zip(term, kept, strict=True) if keep)
    total = einsum(f"{','.join(terms)}->{letters}", *tensors)
    if not all(kept):
        total = ops.expand_dims(total, [axis for axis, keep in enumerate(kept) if not keep])
    for axis, letter in enumerate(term):
        if (first := term.index(letter)) != axis:
            others = [other for other in range(len(term)) if other not in (first, axis)]
            diagonal = np.expand_dims(np.eye(size_along(x, axis), dtype=bool), others)
            total = ops.where(diagonal, total, 0)
    shape = type_of(x).shape
    return total if is_known(shape) and type_of(total).shape == shape else ops.sum_like(total, x)


@endpoint("einsum")
def einsum(
    subscripts: str, *operands: Any, optimize: Any = None, name: str | None = None
) -> Tensor:
    """A sum of products, as np.einsum. `optimize` has no effect."""
    if not isinstance(subscripts, str):
        raise UnsupportedOpError(f"Give einsum its subscripts as a string, at {user_source()}.")
    return call("Einsum", *operands, subscripts=subscripts, name=name)


@endpoint("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2, *, name: str | None = None) -> Tensor:
    """A sum of products over pairs of axes, as np.tensordot."""
    a, b, axes = as_tensor(a), as_tensor(b), setting(axes)
    of_a, of_b = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    pairs = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    for i, j in zip(*pairs, strict=True):
        if not shapes_fit(a.shape[i : i + 1], b.shape[j : j + 1]):  # einsum would broadcast a 1
            raise ShapeError(
                f"Axes {i} of {a.shape} and {j} of {b.shape} differ, at {user_source()}."
            )
        right[j] = left[i]
    free = [c for c in left if c not in right] + [c for c in right if c not in left]
    return einsum(f"{left},{''.join(right)}->{''.join(free)}", a, b, name=name)
