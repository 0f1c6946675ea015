"""Fixtures for every suite. The GPU tests load this too, so it needs nothing of Jupyter."""

import re
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

import graphlab as gl
from graphlab.backends import get_backend
from graphlab.core.spec import definitions
from graphlab.ops.framework.define import user_implementations
from tests.support import stand_in_cupy


@pytest.fixture(autouse=True)
def restore_ops_and_rules():
    """Ops that a test defines, and rules that it gives `gl.rules`, end with the test."""
    tables = [(table, dict(table)) for table in (definitions, user_implementations)]
    layer = gl.rules.layer
    yield
    if gl.rules.layer is not layer:
        gl.rules.restore(layer)
    for table, before in tables:
        table.clear()
        table.update(before)


@contextmanager
def _backend(name):
    if name == "stand-in":
        with stand_in_cupy.installed():
            yield "cupy"
        return
    try:
        get_backend(name)
    except gl.BackendError as error:
        pytest.skip(f"Needs a GPU. {error}")
    yield name


def pytest_addoption(parser):
    parser.addoption(
        "--share", default="1/1", help="such as 2/8: every eighth test, from the second"
    )


def pytest_generate_tests(metafunc):
    """Without CuPy, thousands of cases for it could only skip. `-m gpu` still lists them."""
    wanted = find_spec("cupy") or "gpu" in metafunc.config.option.markexpr
    devices = ["stand-in", *([pytest.param("cupy", marks=pytest.mark.gpu)] if wanted else [])]
    for fixture, names in {"backend": ["numpy", *devices], "move": devices}.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, names, indirect=True)


@pytest.fixture
def backend(request):
    """A backend's name: for NumPy, for a stand-in for CuPy, and for CuPy on a GPU."""
    with _backend(request.param) as name:
        yield name


@pytest.fixture
def move(request):
    """Puts an array on the device."""
    with _backend(request.param) as name:
        yield get_backend(name).asarray


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A machine with a GPU may lack Jupyter or an extra. The rest of `-m gpu` still runs there."""
    report = yield
    missing = report.failed and re.search("ModuleNotFoundError: .*", str(report.longrepr))
    if missing and collector.config.option.markexpr == "gpu":
        report.outcome, report.longrepr = "skipped", (str(collector.path), 1, missing[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    missing = report.failed and re.search("No module named '(scipy|tqdm)'", str(report.longrepr))
    if missing and item.config.option.markexpr == "gpu":
        report.outcome, report.longrepr = "skipped", (str(item.path), 1, missing[0])
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With pytest-xdist, one process has the browser. The rest go by file, a large one in parts."""
    share, count = map(int, config.option.share.split("/"))
    items[:] = items[share - 1 :: count]
    if config.pluginmanager.hasplugin("xdist"):
        for place, item in enumerate(items):
            part = f"{item.path.stem}-{place // 500}"
            group = "browser" if item.get_closest_marker("browser") else part
            item.add_marker(pytest.mark.xdist_group(group))
