"""Fixtures for every suite. The GPU tests load this too, so it imports graphlab and pytest only."""

import pytest

import graphlab as gl
from graphlab.core.spec import definitions
from graphlab.ops._define import user_implementations


@pytest.fixture(autouse=True)
def restore_ops_and_rules():
    """Ops that a test defines, and rules that it gives `gl.rules`, end with the test."""
    tables = [(table, dict(table)) for table in (definitions, user_implementations)]
    layer = gl.rules._layer
    yield
    if gl.rules._layer is not layer:
        gl.rules._restore(layer)
    for table, before in tables:
        table.clear()
        table.update(before)
