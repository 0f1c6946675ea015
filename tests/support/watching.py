"""Running a loop under `gl.Watch`."""

import contextlib
import warnings

import torch

import graphlab as gl


def watched(loop, seed=0, **options):
    """The watch, what the loop returned, and the warnings. A NaN only ends the loop."""
    torch.manual_seed(seed)
    watch, returned = gl.Watch(**options), None
    with warnings.catch_warnings(record=True) as said, contextlib.suppress(gl.NonFiniteError):
        warnings.simplefilter("always")
        with watch:
            returned = loop()
    if problem := watch._follower.problem:
        raise problem
    return watch, returned, [str(x.message) for x in said if x.category is gl.GraphlabWarning]


def faults_of(watch):
    return [finding for finding in gl.diagnose(watch).findings if finding.severity != "note"]


def assert_quiet_and_unchanged(loop, **options):
    """The loop returns its model."""
    watch, model, said = watched(loop, **options)
    assert not said and not faults_of(watch) and not watch.error, (said, watch.error)
    state = [*model.state_dict().values(), torch.get_rng_state()]
    torch.manual_seed(0)
    plain = [*loop().state_dict().values(), torch.get_rng_state()]
    torch.testing.assert_close(state, plain, rtol=0, atol=0)
    return watch
