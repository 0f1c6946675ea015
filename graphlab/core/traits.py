"""The families that a built-in op can belong to.

An op names its traits where it is defined, and other code asks `operation.is_a(Trait.JOIN)`. So
no list of op types has to be kept in step with the ops. But for ROUTING, a trait is a hint: an
op that lacks one computes the same, and is diagnosed or imported in a more general way.
"""

from enum import StrEnum, auto


class Trait(StrEnum):
    # Ops that move numbers.
    ROUTING = auto()
    """Part of a branch or a loop. The forward pass runs it by rules of its own."""
    PASS_THROUGH = auto()
    """Gives every number of its first input once: a reshape, a transpose, a cast."""
    REARRANGEMENT = auto()
    """Copies elements of its first input, to places that its other inputs decide."""
    AXIS_CHANGE = auto()
    """How a user lines a tensor up for broadcasting: `x[:, None]`, a reshape, a transpose."""
    INDEXING = auto()
    """Reads or writes at indices, so some elements may go unused."""
    JOIN = auto()
    """Copies all of its inputs into one tensor."""
    INSPECTION = auto()
    """Looks at a tensor's shape or validity, and computes nothing from its numbers."""

    # Arithmetic.
    ADDITIVE = auto()
    """A sum with fixed weights, as the terms of a loss are combined."""
    MATRIX_PRODUCT = auto()
    """A sum of products of its inputs, as in a layer with weights."""
    MATRIX_FUNCTION = auto()
    """Its result depends on a matrix as a whole, as an inverse does, and is no sum of terms."""
    DIVISION = auto()
    """Divides by its last input."""
    INVERTING = auto()
    """Can turn an inf into 0, as a quotient or a negative power does."""
    TARGET_COMPARISON = auto()
    """How a loss compares a prediction with its target."""
    REDUCTION = auto()
    """Gives one result for the elements along `axis`."""
    INTEGER_PRESERVING = auto()
    """As a Python operator, it gives an int for ints."""
    SOFTMAX = auto()
    """Turns scores into probabilities along `axis`, or into their logarithms."""
    NORM_LAYER = auto()
    """Brings its first input to mean 0 and variance 1, and multiplies by its second."""
    PAIRWISE_SCORE = auto()
    """A nonlinearity that kernel methods and ranking losses apply to all pairs, on purpose."""

    # What becomes of a gradient.
    PIECEWISE_CONSTANT = auto()
    """Its slope is 0 everywhere but on its steps."""
    CLAMPING = auto()
    """Its slope is exactly 0 beyond a threshold, as ReLU's is."""
    SATURATING = auto()
    """Its slope tends to 0 for large inputs of one sign, or of both."""
    VANISHING = auto()
    """Where its result is tiny, so is its slope."""
    ZERO_SLOPE_AT_ZERO = auto()
    """An input of 0 makes a slope 0, which turns an infinite gradient into NaN."""
    EXPONENTIAL = auto()
    """Grows so fast that moderate inputs overflow."""
    GAIN_NEUTRAL = auto()
    """Changes a gradient's norm only by changing how many elements share it."""
