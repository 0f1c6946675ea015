import pytest
import torch

import graphlab as gl


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def checked(request):
    """Without the check, a debugger's numbers are PyTorch's and say nothing of our own ops."""
    with gl.torch_options(check="real_runs" not in request.path.parts):
        yield
