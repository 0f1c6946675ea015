"""Whole models and programs: PyTorch's loss and gradients, from our own ops."""

import re
import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

import graphlab as gl
from tests.support.eager import assert_close, assert_like_eager, foreign_in, randn

BUGS = sorted((Path(__file__).parents[2] / "cases/gradient_bugs").glob("*.py"))
assert BUGS


class Scored(nn.Module):
    """A layer, and a loss whose gradient differs from element to element."""

    def __init__(self, layer, **settings):
        super().__init__()
        self.layer, self.settings = layer, settings

    def forward(self, *args):
        y = self.layer(*args, **self.settings)
        y = y if isinstance(y, torch.Tensor) else y[0]
        return (y * randn(*y.shape)).sum()


def conv_net():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True)),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding="same", padding_mode="reflect", groups=2)),
        *(nn.GroupNorm(2, 4), nn.SiLU(), nn.Dropout2d(0.3), nn.ConvTranspose2d(4, 2, 2, 2)),
        *(nn.InstanceNorm2d(2), nn.PReLU(), nn.Upsample(scale_factor=2), nn.AvgPool2d(2)),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(8, 3), nn.LogSoftmax(1)),
    )


def encoder(**settings):
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings)


PADDED = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
CAUSAL = nn.Transformer.generate_square_subsequent_mask(5)
LAYERS = {
    "mlp": (lambda: nn.Sequential(nn.Linear(8, 6), nn.Tanh(), nn.Dropout(), nn.Linear(6, 2)), {}),
    "activations": (
        lambda: nn.Sequential(
            *(nn.ELU(), nn.SELU(), nn.GELU("tanh"), nn.LeakyReLU(), nn.Softplus(2), nn.Mish()),
            *(nn.Hardswish(), nn.ReLU6(), nn.LogSigmoid(), nn.Hardsigmoid(), nn.RMSNorm(8)),
        ),
        {},
    ),
    "conv1d": (lambda: nn.Sequential(nn.Conv1d(5, 3, 2), nn.BatchNorm1d(3), nn.MaxPool1d(2)), {}),
    "decoder": (
        lambda: nn.Sequential(
            *(nn.Unflatten(2, (2, 4)), nn.Conv2d(5, 8, 1), nn.GLU(1), nn.PixelShuffle(2)),
            *(nn.Upsample((5, 7), mode="bilinear"), nn.UpsamplingBilinear2d(scale_factor=2)),
            nn.AdaptiveMaxPool2d(2),
        ),
        {},
    ),
    "encoder": (encoder, {}),
    "masked encoder": (lambda: encoder(norm_first=True), {"src_key_padding_mask": PADDED}),
    "causal encoder": (lambda: encoder(activation="gelu"), {"src_mask": CAUSAL, "is_causal": True}),
    "lstm": (lambda: nn.LSTM(8, 4, 2, dropout=0.2, bidirectional=True), {}),
    "gru": (lambda: nn.GRU(8, 4, batch_first=True), {}),
    "rnn": (lambda: nn.RNN(8, 4, nonlinearity="relu"), {}),
}


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, training):
    build, settings = LAYERS[name]
    model = Scored(build(), **settings).train(training)
    assert not foreign_in(assert_like_eager(model, randn(2, 5, 8, grad=True)))


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_conv_net(dtype, training):
    model = Scored(conv_net()).to(dtype).train(training)
    assert not foreign_in(assert_like_eager(model, randn(3, 2, 8, 8, dtype=dtype)))


def test_a_model_runs_on_either_backend_and_as_a_backward_graph(backend):
    model, x = (
        Scored(nn.Sequential(conv_net(), nn.Unflatten(1, (3, 1)), nn.Softsign())),
        randn(3, 2, 8, 8),
    )
    graph = gl.from_torch(model.eval(), x)
    model(x).backward()
    weight = model.layer[0][0].weight
    (grad,) = gl.gradients(graph.outputs[0], [graph.variables["layer.0.0.weight"]])
    for found in (
        gl.Session(graph, backend).run(grad),
        gl.Debugger(graph, backend=backend).grad("layer.0.0.weight"),
    ):
        assert_close(found.get() if hasattr(found, "get") else found, weight.grad, 1e-4)


LABELS = torch.tensor([2, -100, 0, 1])
LOSSES = {
    "cross entropy": lambda x: functional.cross_entropy(x, LABELS),
    "weighted": lambda x: functional.cross_entropy(x, LABELS, torch.tensor([1.0, 2, 3])),
    "smoothed": lambda x: functional.cross_entropy(x, LABELS, label_smoothing=0.1),
    "soft labels": lambda x: functional.cross_entropy(x, randn(4, 3).softmax(1)),
    "per pixel": lambda x: functional.cross_entropy(x.T[None], LABELS[None], reduction="sum"),
    "mse": lambda x: functional.mse_loss(x, randn(4, 3, seed=1)),
    "l1": lambda x: functional.l1_loss(x, randn(4, 3, seed=1)),
    "bce": lambda x: functional.binary_cross_entropy((30 * x).sigmoid(), (x > 0.5).float()),
    "logits": lambda x: functional.binary_cross_entropy_with_logits(9 * x, (x > 0.5).float()),
    "log of a sure class": lambda x: (-(30 * x).log_softmax(1)).log(),
    "huber": lambda x: functional.huber_loss(x, randn(4, 3, seed=1), delta=0.7),
    "smooth l1": lambda x: functional.smooth_l1_loss(x, randn(4, 3, seed=1), beta=0.7),
    "huber of inf": lambda x: functional.huber_loss(x, torch.full((4, 3), torch.inf)),
    "triplet": lambda x: functional.triplet_margin_loss(x, x.flip(0), x.roll(1, 0)),
    "moments": lambda x: torch.mul(*torch.var_mean(x, 1, keepdim=True)),
    "cosine": lambda x: functional.cosine_similarity(x, x.flip(0)).mean(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_losses(name):
    assert not foreign_in(assert_like_eager(LOSSES[name], randn(4, 3, grad=True)))


@pytest.mark.parametrize("kind", ["bool", "float", "causal", "dropout", "grouped"])
def test_attention_with_a_row_that_is_masked_whole(kind):
    def attend(q, k, v, allowed):
        settings = {
            "bool": {"attn_mask": allowed},
            "float": {"attn_mask": torch.zeros(3, 3).masked_fill(~allowed, -torch.inf)},
            "causal": {"is_causal": True, "scale": 2.0},
            "dropout": {"attn_mask": allowed, "dropout_p": 0.4},
            "grouped": {"enable_gqa": True},
        }
        return functional.scaled_dot_product_attention(q, k, v, **settings[kind]).sin()

    q, k, v = (
        randn(1, 2 if i and kind == "grouped" else 4, 3, 2, grad=True, seed=i) for i in range(3)
    )
    assert not foreign_in(assert_like_eager(attend, q, k, v, torch.ones(3, 3).tril(-1).bool()))


SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
WIDE = {**SMALL, "intermediate_size": 24}
IDS = torch.tensor([[5, 3, 9, 3, 0, 0], [7, 1, 4, 8, 2, 6]])
TEXT = {"input_ids": IDS, "attention_mask": (IDS > 0).long(), "labels": IDS.where(IDS > 0, -100)}
IMAGES = {"pixel_values": randn(3, 3, 32, 32), "labels": torch.tensor([0, 1, 1])}
HUGGING_FACE = {
    "GPT2LMHeadModel": ({**SMALL, "vocab_size": 11, "bos_token_id": 1, "eos_token_id": 1}, TEXT),
    "BertForMaskedLM": ({**WIDE, "vocab_size": 11}, TEXT),
    "LlamaForCausalLM": ({**WIDE, "vocab_size": 11, "num_key_value_heads": 1}, TEXT),
    "ViTForImageClassification": ({**WIDE, "image_size": 32, "patch_size": 8}, IMAGES),
    "ResNetForImageClassification": (
        {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 2]},
        IMAGES,
    ),
}


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("name", HUGGING_FACE)
def test_hugging_face_models(name, training):
    model_class = getattr(pytest.importorskip("transformers"), name)
    settings, inputs = HUGGING_FACE[name]
    model = model_class(model_class.config_class(**settings)).train(training)
    graph = assert_like_eager(model, **inputs)
    assert not foreign_in(graph)
    assert graph.outputs[0].shape == ()


# The diagnosis's tests have these: PyTorch's backward pass raises, or loses digits, on purpose.
UNLIKE_OURS = ("inplace_add_after_relu", "half_gradient_underflow")
OWN_FUNCTIONS = {"LogCosh", "RoundThrough", "AddNorm"}
LEFT_TO_PYTORCH = {
    f"Aten{x}"
    for x in (
        "Lerp",
        "Nonzero",
        "Topk",
        "Unique2",
        "Xlogy",
        "Normal",
        "LinalgEigh",
        "LinalgCholeskyEx",
    )
}


@pytest.mark.parametrize(
    "path", [x for x in BUGS if x.stem not in UNLIKE_OURS], ids=lambda path: path.stem
)
def test_programs_with_gradient_bugs(path):
    case = runpy.run_path(str(path))
    for build in filter(None, (case["build"], case.get("build_fixed"))):
        function, inputs = build()
        tolerance = 1e-2 if inputs[0].dtype == torch.float16 else 1e-4
        graph = assert_like_eager(function, *inputs, tolerance=tolerance)
        # What `autograd.grad` adds to the graph is PyTorch's too.
        foreign = {x for x in foreign_in(graph) if not re.match(r"Aten\w+(Backward|Forward)", x)}
        assert foreign <= OWN_FUNCTIONS | LEFT_TO_PYTORCH
    lines = path.read_text().splitlines()
    culprits = {number for number, line in enumerate(lines, 1) if "# culprit" in line}
    function, inputs = case["build"]()
    sources = {operation.source.line for operation in gl.from_torch(function, *inputs).operations}
    assert not culprits or culprits & sources


@pytest.mark.parametrize("bias", [True, False])
def test_a_weight_that_autograd_grad_reads_is_not_counted_twice(bias):
    layer = torch.nn.Linear(3, 2, bias)

    def penalised(x):
        y = layer(x).tanh().sum()
        return y + torch.autograd.grad(y, x, create_graph=True)[0].square().sum()

    assert_like_eager(penalised, torch.randn(4, 3, requires_grad=True))
