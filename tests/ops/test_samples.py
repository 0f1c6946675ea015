"""Every built-in op, on the samples that stand beside its definition."""

import functools
import zlib

import numpy as np
import pytest

import graphlab as gl
from graphlab.core.spec import built_in
from graphlab.core.traits import Trait
from graphlab.ops.framework.samples import Floats
from tests.support.checks import Built, assert_same, check_gradients, eager, listed
from tests.support.references import reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty axes
# Routing ops compute nothing, and only work together: tests/ops/control has them.
OPS = {name: op for name, op in built_in.items() if Trait.ROUTING not in op.traits}


class Case:
    """A sample as a function of its arrays."""

    def __init__(self, op_type, number):
        self.op_type, self.id = op_type, f"{op_type}-{number}"
        self.name = OPS[op_type].spec.endpoints[0]
        self.args, self.kwargs = OPS[op_type].samples[number]
        self.stand_ins, self.slopes = [], {}
        self._filled(self.args, self.stand_ins.append)

    def _filled(self, value, fill):
        if isinstance(value, Floats):
            return fill(value)
        if type(value) in (list, tuple):
            return type(value)(self._filled(item, fill) for item in value)
        return value

    def arrays(self, *dtypes):
        if not self.stand_ins:  # an op on integers and bools has them written out
            return [np.array(self.args[0])]
        rng, arrays = np.random.default_rng(zlib.crc32(self.id.encode())), []
        for i, (shape, low, high, diagonal) in enumerate(self.stand_ins):
            dtype = np.dtype(dtypes[i % len(dtypes)] if dtypes else float)
            if dtype.kind == "f":
                arrays.append(np.asarray(rng.uniform(low, high, shape), dtype))
            else:
                arrays.append(
                    np.asarray(rng.integers(0, 2 if dtype.kind == "b" else 4, shape), dtype)
                )
            if diagonal:
                eye = np.eye(*shape[-2:])
                others = arrays[i] * (dtype.kind != "b")
                arrays[i] = (others + diagonal * eye * np.arange(1, shape[-1] + 1)).astype(dtype)
        return arrays

    def _call(self, function, arrays):
        rest = iter(arrays)
        args = self._filled(self.args, lambda _: next(rest))
        return function(*(args if self.stand_ins else (*arrays, *args[1:])), **self.kwargs)

    def __call__(self, *tensors):
        return self._call(getattr(gl.ops, self.name), tensors)

    def expected(self, arrays):
        return [np.asarray(y) for y in listed(self._call(reference(self.name), arrays))]


CASES = [Case(name, i) for name, d in OPS.items() for i in range(len(d.samples))]
FLOAT_CASES = [case for case in CASES if case.stand_ins]


def has_slope(case):
    # These rules are not their ops' slopes, on purpose.
    try:
        gives_floats = Built(case, case.arrays()).ys[0].dtype.kind == "f"  # a test below checks it
    except ModuleNotFoundError:  # SciPy, on a bare machine with a GPU. Its functions give floats
        gives_floats = True
    return gives_floats and case.op_type not in ("StopGradient", "Overwrite", "AsSymmetric")


SLOPED = [case for case in FLOAT_CASES if has_slope(case)]


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


@pytest.mark.parametrize("op_type", OPS)
def test_an_op_has_samples_that_build_it_and_a_rule(op_type):
    cases = [case for case in CASES if case.op_type == op_type]
    assert op_type in {Built(case, case.arrays()).ys[0].operation.type for case in cases}
    assert OPS[op_type].gradient and gl.op_spec(op_type).description


@over(CASES)
def test_values_are_numpys_and_inputs_stay_unchanged(case, backend):
    arrays = case.arrays()
    expected, built = case.expected(arrays), Built(case, arrays, backend=backend)
    assert_same(built.run(), expected)
    shapes = [y.shape for y in expected]
    if case.op_type in ("DynamicPartition", "DynamicStitch"):  # the values decide how many rows
        shapes = [(None, *shape[1:]) for shape in shapes]
    assert [y.shape for y in built.ys] == shapes
    assert_same(eager(case, arrays, backend), expected)
    for array, original in zip(arrays, case.arrays(), strict=True):
        np.testing.assert_array_equal(array, original)


@over(SLOPED)
def test_gradients_are_slopes_to_second_order(case, backend):
    arrays = case.arrays()
    for array in arrays:
        array.flags.writeable = False
    if np.isnan(case.expected(arrays)[0]).any():  # the variance of nothing
        built = Built(case, arrays, backend=backend)
        gradients = built.gradients(built.weighted_sum(built.ys))
        assert_same(built.run(gradients), [np.empty(arrays[0].shape)])
    else:
        check_gradients(Built(case, arrays, backend=backend), order=2, slopes=case.slopes)


@over([c for c in SLOPED if len(c.stand_ins) > 1 and len({f.shape for f in c.stand_ins}) == 1])
def test_a_repeated_input_gets_every_contribution(case):
    def repeated(x):
        return case(*[x] * len(case.stand_ins))

    x = case.arrays()[-1 if case.op_type == "CrossEntropy" else 0]
    built = Built(repeated, [x])
    assert_same(built.run(), case.expected([x] * len(case.stand_ins)))
    if case.op_type not in ("Mod", "FloorDiv"):  # x % x and x // x stand on a step
        check_gradients(built)


def needs(case):
    """What cannot be left unknown for this sample."""
    if case.op_type == "Pad":
        return "sizes" if len(case.args) > 2 else "rank"
    if case.op_type == "Einsum":
        terms = case.args[0].partition("->")[0].replace("...", "").split(",")
        diagonal = any(len(set(term)) < len(term) for term in terms)
        return "sizes" if diagonal else "rank" if "..." in case.args[0] else None
    return (
        "rank" if case.op_type == "Norm" and len(case.args) == 2 and case.args[1] != "fro" else None
    )


def two_derivatives(built):
    first = built.gradients(built.weighted_sum(built.ys))
    return built.run(first + built.gradients(built.weighted_sum(first)))


@over(CASES)
def test_unknown_shapes_change_nothing(case):
    arrays = case.arrays()
    wanted = two_derivatives(Built(case, arrays)) if case in SLOPED else None
    for shapes in ("unknown sizes", "unknown rank"):
        if needs(case) == "sizes" or (needs(case) and shapes == "unknown rank"):
            with pytest.raises(gl.GraphlabError, match=r"needs the (size|rank)"):
                two_derivatives(Built(case, arrays, shapes))
            continue
        built = Built(case, arrays, shapes)
        assert_same(built.run(), case.expected(arrays))
        if wanted is not None:
            assert_same(two_derivatives(built), wanted)


@functools.cache
def rounded_gradients(case, dtype):
    """At the numbers of a short float, but computed in float64."""
    exact = Built(case, [array.astype(float) for array in case.arrays(dtype)])
    return [grad.astype(dtype) for grad in exact.run(exact.gradients(exact.weighted_sum(exact.ys)))]


@over(FLOAT_CASES)
def test_short_floats_keep_their_dtype(case, backend):
    for dtype in ("float16", "float32"):
        arrays = case.arrays(dtype)
        built = Built(case, arrays, backend=backend)
        assert_same(built.run(), case.expected(arrays))
        if case in SLOPED:
            wanted, loss = rounded_gradients(case, dtype), built.weighted_sum(built.ys)
            assert_same(built.run(built.gradients(loss)), wanted)
            assert_same(built.debugger_gradients(loss), wanted)


MIXES = [("int64",), ("int8",), ("uint8",), ("bool",)]
PAIRS = [("int8", "uint8"), ("float16", "int32"), ("float32", "bool"), ("float64", "float32")]


@over(FLOAT_CASES)
def test_integers_and_bools_are_promoted_as_in_numpy(case, backend):
    for dtypes in MIXES + (PAIRS if len(case.stand_ins) > 1 else []):
        arrays = case.arrays(*dtypes)
        if case.op_type == "CrossEntropy" and len(arrays) > 1:
            arrays[1] = case.arrays()[1]  # integers would be class numbers
        try:
            expected = case.expected(arrays)
        except TypeError:
            with pytest.raises(gl.DTypeError):
                Built(case, arrays, backend=backend)
        else:
            assert_same(Built(case, arrays, backend=backend).run(), expected)
            assert_same(eager(case, arrays, backend), expected)
