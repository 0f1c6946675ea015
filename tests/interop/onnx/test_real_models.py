"""Models that others made: PyTorch's exports, those in ONNX's wheel, and a pretrained one."""

import inspect
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import graphlab as gl
from tests.support.onnx_models import assert_gives, by_runtime, in_float64, slopes
from tests.support.saved import reloaded

LIGHT = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Conv2d(2, 8, 3), nn.ReLU(), nn.AvgPool2d(2, ceil_mode=True))
        self.norm = nn.GroupNorm(2, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        h = nn.functional.interpolate(self.norm(self.block(x)), scale_factor=2, mode="bilinear")
        return self.head(torch.tanh(h).mean((2, 3)))


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.lstm = nn.LSTM(8, 4, batch_first=True, bidirectional=True)

    def forward(self, x):
        return self.lstm(self.layer(x))[0][:, -1]


def exported(kind, shape, folder, dynamo):
    torch.manual_seed(0)
    model, path = kind().eval(), folder / "model.onnx"
    if dynamo:
        how = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}], "optimize": False}
    else:
        how = {"dynamic_axes": {"x": {0: "batch"}}, "do_constant_folding": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        names = {"input_names": ["x"], "output_names": ["y"]}
        torch.onnx.export(model, (torch.randn(shape),), path, dynamo=dynamo, **names, **how)
    return model, gl.load(path)


def assert_like_eager(model, graph, shape):
    x = torch.randn(shape, requires_grad=True)
    y = model(x)
    y.sum().backward()
    debugger = gl.Debugger(graph, feeds={"x": x})
    np.testing.assert_allclose(debugger.value("y"), y.detach(), rtol=1e-4, atol=1e-5)
    # An exporter keeps one copy of initializers that are equal, such as a layer's zero biases.
    unique = {n: p for n, p in model.named_parameters() if p.detach().std() > 0}
    for name, tensor in {"x": x, **unique}.items():
        np.testing.assert_allclose(debugger.grad(name), tensor.grad, 1e-3, 1e-5, err_msg=name)


@pytest.mark.parametrize("dynamo", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "shape"), [(Images, (2, 2, 7, 7)), (Sequences, (2, 5, 8))])
def test_an_export_has_pytorchs_values_and_gradients(kind, shape, dynamo, tmp_path):
    model, graph = exported(kind, shape, tmp_path, dynamo)
    assert graph["x"].shape == (None, *shape[1:])
    assert_like_eager(model, reloaded(graph, tmp_path), (3, *shape[1:]))


@pytest.mark.parametrize("dynamo", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_export_keeps_its_scopes_and_lines(dynamo, tmp_path):
    _, graph = exported(Images, (2, 2, 7, 7), tmp_path, dynamo)
    (relu,), (tanh,) = ([n for n in graph.operations if n.type == t] for t in ("Relu", "Tanh"))
    assert relu.name.startswith("block/1/" if dynamo else "block/block.1/")
    debugger = gl.Debugger(graph, feeds={"x": torch.randn(1, 2, 7, 7)})
    assert debugger.grad("x").any()
    debugger.rules.use("Relu", "zero", at="block")
    assert debugger.grad("x") is None
    if dynamo:
        assert (tmp_path / "model.onnx.data").stat().st_size
        first = inspect.getsourcelines(Images.forward)[1]
        assert [(n.source.file, n.source.line - first) for n in (relu, tanh)] == [
            (__file__, 1),
            (__file__, 2),
        ]
        assert tanh.source.text.startswith("return self.head(")


@pytest.mark.parametrize("count", [2, pytest.param(9, marks=pytest.mark.slow)])
def test_the_light_models_load(count):
    assert len(LIGHT) == 9
    for path in LIGHT[-count:]:
        graph = gl.load(path)
        assert all(node.definition.builtin for node in graph.operations)
        assert all(None not in y.shape for node in graph.operations for y in node.outputs)


@pytest.mark.slow
@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_a_light_model_matches_onnx_runtime(path):
    """Before its softmax: the constant weights give equal logits as large as 1e10."""
    model = onnx.load(path)
    if model.graph.node[-1].op_type == "Softmax":
        model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=model.graph.node[-1].input[0]))
    graph = gl.from_onnx(model)
    (x,) = graph.inputs
    feeds = {x.operation.name: np.random.default_rng(0).random(x.shape, "float32")}
    assert_gives(graph, feeds, by_runtime(model, feeds), rtol=1e-3)


@pytest.fixture(scope="module")
def minilm():
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def tokens(batch, length):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, length + 1, (batch, 1))
    return {
        "input_ids": rng.integers(0, 30_000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths).astype("int64"),
        "token_type_ids": rng.integers(0, 2, (batch, length)),
    }


@pytest.mark.slow
def test_minilm_matches_onnx_runtime(minilm, tmp_path):
    gl.save(gl.load(minilm), tmp_path / "minilm.graphlab")
    graph = gl.load(tmp_path / "minilm.graphlab")
    for feeds in (tokens(1, 1), tokens(1, 9), tokens(3, 17), tokens(8, 64), tokens(2, 512)):
        assert_gives(graph, feeds, by_runtime(minilm, feeds), atol=2e-5)


@pytest.mark.slow
def test_minilms_gradients_match_finite_differences(minilm):
    graph = gl.from_onnx(in_float64(onnx.load(minilm)))
    names = [name for name, x in graph.variables.items() if x.dtype.kind == "f"]
    assert len(names) > 100
    for name, ours, left, right in slopes(graph, tokens(2, 6), names):
        np.testing.assert_allclose(ours, (left + right) / 2, rtol=1e-5, atol=1e-6, err_msg=name)
