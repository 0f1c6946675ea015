import pytest


@pytest.fixture(scope="package")
def lab():
    from tests.browser.jupyterlab import jupyterlab

    with jupyterlab(animated=False) as running:
        yield running


@pytest.fixture(scope="package")
def open_notebook(lab):
    with lab.notebook() as notebook:
        yield notebook


@pytest.fixture(scope="module")
def shared_notebook(open_notebook):
    open_notebook.run("%reset -f\nimport math, time, ipywidgets, numpy as np, graphlab as gl")
    return open_notebook


@pytest.fixture
def notebook(shared_notebook):
    """An empty notebook whose kernel has the usual imports. The page must log no error of ours."""
    shared_notebook.clear()
    yield shared_notebook
    assert not [error for error in shared_notebook.errors if "blob:" in error]
