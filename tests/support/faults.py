"""Tests of the diagnosis, written as the programs that it is given.

A case returns a model and its arguments. `# culprit` marks the line at which its fault is born.
Kinds and marks are model-labelled. The slow suite runs each case on further random numbers.
"""

import inspect
import json

import pytest
import torch

import graphlab as gl

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]


def serious(thing, *args, complete=False):
    """The warnings and the errors. If `complete`, no check may have been left out."""
    with gl.torch_options(check=False):
        report = gl.diagnose(thing, *args)
    json.dumps(report.to_dict(), allow_nan=False)
    print(report)
    assert report.error is None
    assert not complete or report.unchecked.keys() <= {"wrong-rule"}  # a rule may be unmeasurable
    return [finding for finding in report.findings if finding.severity != "note"]


def fault(kind, says=""):
    """One finding, of this kind and at the culprit; and none for `fixed=True`."""

    def decorate(build):
        @pytest.mark.parametrize("seed", SEEDS)
        def test(seed):
            torch.manual_seed(seed)
            found = serious(*build(fixed=False))
            assert [finding.kind for finding in found] == [kind]
            assert says in str(found[0])
            if "# culprit" in inspect.getsource(build):
                assert found[0].source.text.endswith("# culprit")
            torch.manual_seed(seed)
            assert serious(*build(fixed=True), complete=True) == []

        return test

    return decorate


def healthy(build):
    """No warning and no error."""

    @pytest.mark.parametrize("seed", SEEDS)
    def test(seed):
        torch.manual_seed(seed)
        assert serious(*build(), complete=True) == []

    return test


def weights(*shape):
    return torch.randn(shape, requires_grad=True)


def trained(values, dtype=torch.float32):
    return torch.as_tensor(values, dtype=dtype).detach().clone().requires_grad_()
