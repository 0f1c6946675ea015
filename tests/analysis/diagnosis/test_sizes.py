"""Gradients that are 0, that vanish and that explode."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.support.faults import fault, healthy, trained, weights

ZERO = "zero-gradient"


def stack(depth, width, activation, init=None):
    layers = [nn.Linear(width, width) for _ in range(depth)]
    for layer in layers if init else ():
        init(layer.weight)

    def loss(h, y):
        for layer in layers:
            h = layer(h)
            h = activation(h)
        return F.mse_loss(h, y)

    return loss, torch.randn(8, width), torch.randn(8, width)


def fitted(model, *shape):
    x = torch.randn(shape)
    return (lambda x, y: F.mse_loss(model(x), y)), x, torch.randn_like(model(x))


@fault(ZERO, "with zeros")
def test_all_weights_zero(fixed):
    model = nn.Sequential(nn.Linear(3, 9), nn.ReLU(), nn.Linear(9, 9), nn.ReLU(), nn.Linear(9, 1))
    for parameter in () if fixed else model.parameters():
        nn.init.zeros_(parameter)
    return fitted(model, 16, 3)


@fault(ZERO, "stay alike")
def test_all_weights_zero_with_sigmoids(fixed):
    model = nn.Sequential(nn.Linear(3, 4), nn.Sigmoid(), nn.Linear(4, 1))
    for parameter in () if fixed else model.parameters():
        nn.init.zeros_(parameter)
    return fitted(model, 8, 3)


@fault(ZERO, "with zeros")
def test_both_factors_of_an_adapter_zero(fixed):
    def loss(a, b, w, x):
        low = x @ a @ b  # culprit
        return (x @ w + low).square().mean()

    a = weights(4, 2) if fixed else trained(torch.zeros(4, 2))
    return loss, a, trained(torch.zeros(2, 4)), weights(4, 4), torch.randn(5, 4)


@fault(ZERO, "flat")
def test_a_parameter_outside_its_clamp(fixed):
    def loss(w, log_scale, x):
        scale = log_scale.clamp(-2, 2).exp()  # culprit
        return (x @ w * scale).square().mean()

    return loss, weights(3), trained(1.0 if fixed else 3.0), torch.randn(5, 3)


@fault(ZERO, "stuck")
def test_part_of_a_parameter_outside_its_clamp(fixed):
    def loss(w, y):
        share = w.sigmoid() if fixed else w.clamp(0, 1)  # culprit
        return F.mse_loss(share, y)

    return loss, trained([-0.5, 0.2, 1.5, 0.7]), torch.full((4,), 0.5)


@fault(ZERO, "takes logits")
def test_bce_of_a_sigmoid_that_is_exactly_one(fixed):
    def loss(w, x, y):
        z = x @ w
        if fixed:
            return F.binary_cross_entropy_with_logits(z, y)
        p = z.sigmoid()  # culprit
        return F.binary_cross_entropy(p, y)

    return loss, trained([1.0, 1.0]), 20 + torch.rand(4, 2), torch.tensor([0.0, 1.0, 0.0, 1.0])


@fault(ZERO, "length 1")
def test_cross_entropy_of_one_class(fixed):
    layer = nn.Linear(3, 1 + fixed)

    def loss(x, labels):
        z = layer(x)
        return F.cross_entropy(z, labels)  # culprit

    return loss, torch.randn(5, 3), torch.zeros(5, dtype=torch.long)


@fault(ZERO, "length 1")
def test_layer_norm_of_one_feature(fixed):
    layer, norm = nn.Linear(3, 3 if fixed else 1), nn.LayerNorm(3 if fixed else 1)

    def loss(x, y):
        h = layer(x)
        h = norm(h)  # culprit
        return (h - y).square().mean()

    return loss, torch.randn(5, 3), torch.randn(5, 3 if fixed else 1)


@fault(ZERO, "nothing but that sum")
def test_the_mean_of_a_softmax(fixed):
    layer = nn.Linear(3, 4)

    def loss(x):
        p = layer(x).softmax(1)  # culprit
        return (p.square() if fixed else p).mean()

    return loss, torch.randn(5, 3)


@fault(ZERO, "nothing but that sum")
def test_pooling_right_after_a_norm(fixed):
    conv, norm, head = nn.Conv2d(2, 3, 3), nn.InstanceNorm2d(3), nn.Linear(3, 1)

    def loss(x):
        h = conv(x)
        h = norm(h)  # culprit
        pooled = (h.relu() if fixed else h).mean((2, 3))
        return (head(pooled) - 1).square().mean()

    return loss, torch.randn(4, 2, 6, 6)


@fault(ZERO, "cancel")
def test_the_mean_of_standardised_advantages(fixed):
    def loss(w, x, y):
        gain = x @ w
        centred = gain - gain.mean()  # culprit
        return (centred * y if fixed else centred).mean()

    return loss, weights(3), torch.randn(7, 3), torch.randn(7)


@fault(ZERO, "cancel")
def test_normalising_a_single_score(fixed):
    layer = nn.Linear(3, 1)

    def loss(x, y):
        score = layer(x)
        unit = F.normalize(score, dim=0 if fixed else 1)  # culprit
        return F.mse_loss(unit, y)

    return loss, torch.randn(5, 3), torch.randn(5, 1)


@fault(ZERO, "inverted")
def test_a_loss_mask_that_is_all_zero(fixed):
    def loss(w, x, real):
        errors = (x @ w).square()
        kept = errors * (real if fixed else 1 - real)  # culprit
        return kept.mean()

    return loss, weights(3), torch.randn(5, 3), torch.ones(5)


@fault(ZERO, "inverted")
def test_an_attention_mask_that_hides_everything(fixed):
    def loss(q, k, v, real):
        scores = (q @ k.T).masked_fill(~real if fixed else real, -1e9)  # culprit
        return (scores.softmax(-1) @ v).square().mean()

    return loss, weights(3, 2), weights(3, 2), weights(3, 2), torch.ones(3, dtype=torch.bool)


@fault(ZERO, "not the prediction")
def test_a_prediction_that_is_its_own_target(fixed):
    def loss(w, x):
        h = x @ w
        return F.mse_loss(h, x if fixed else h.detach())  # culprit

    return loss, weights(3, 3), torch.randn(5, 3)


@fault(ZERO, "indices")
def test_half_of_a_concatenation_is_sliced_off(fixed):
    def loss(left, right, x):
        both = torch.cat([x @ left, x @ right], 1)  # culprit
        return both[:, : 4 if fixed else 2].square().mean()

    return loss, weights(3, 2), weights(3, 2), torch.randn(5, 3)


@fault(ZERO, "every unit is off")
def test_a_scale_that_starts_at_the_kink(fixed):
    def loss(scale, w, x):
        positive = scale.relu()  # culprit
        return (x @ w * positive - 1).square().mean()

    return loss, trained(0.5 * fixed), weights(3), torch.randn(5, 3)


@fault(ZERO, "worst mistakes")
def test_probabilities_clamped_before_the_log(fixed):
    def loss(z, labels):
        log_p = z.log_softmax(1) if fixed else z.softmax(1).clamp(min=1e-7).log()  # culprit
        return F.nll_loss(log_p, labels)

    return loss, trained([[30.0, 0.0], [0.0, 1.0], [1.0, 0.0]]), torch.tensor([1, 0, 0])


@fault("vanishing", "logarithms")
def test_a_product_of_many_probabilities(fixed):
    def loss(z):
        p = z.sigmoid()
        return -(p.log().sum() if fixed else p.prod())  # culprit

    return loss, weights(60)


@fault("vanishing", "almost 0")
def test_radial_units_far_from_the_data(fixed):
    def loss(centres, x):
        squares = (x[:, None] - centres).square().sum(-1)
        near = (-squares / (32 if fixed else 1)).exp()  # culprit
        return (near.sum(1) - 1).square().mean()

    return loss, trained(0.1 * torch.randn(4, 8)), 2 + 0.1 * torch.randn(6, 8)


@fault(ZERO, "slope")
def test_a_squared_parameter_that_starts_at_zero(fixed):
    def loss(root, x):
        variance = root**2  # culprit
        return (variance - x).square().mean()

    return loss, trained(0.1 * fixed), torch.rand(5) + 1


@fault("underflow", "underflows float16")
def test_half_precision_without_a_loss_scale(fixed):
    def loss(w, x):
        h = (x * w).float()  # culprit
        return h.sum() * 1e-9 * (2**16 if fixed else 1)

    return loss, trained([1.0, 2.0], torch.float16), torch.ones(2).half()


@fault(ZERO, "units are off")
def test_most_units_dead(fixed):
    body, head = nn.Linear(4, 32), nn.Linear(32, 1)
    nn.init.constant_(body.bias[2:], 0.0 if fixed else -9.0)

    def loss(x):
        h = body(x)
        h = h.relu()  # culprit
        return (head(h) - 1).square().mean()

    return loss, torch.randn(16, 4)


@fault("vanishing", "saturated")
def test_raw_pixels_into_tanh(fixed):
    body, head = nn.Linear(20, 32), nn.Linear(32, 3)

    def loss(pixels, labels):
        h = body(pixels / 255 if fixed else pixels)
        h = h.tanh()  # culprit
        return F.cross_entropy(head(h), labels)

    return loss, 255 * torch.rand(8, 20), torch.randint(3, (8,))


@fault("vanishing", "√d")
def test_attention_that_is_not_scaled(fixed):
    def loss(q, k, v):
        scores = q @ k.T / (64 if fixed else 1)
        shares = scores.softmax(-1)  # culprit
        return (shares @ v - 1).square().mean()

    return loss, weights(24, 4096), weights(8, 4096), weights(8, 4)


@fault("loss-input", "twice")
def test_softmax_before_cross_entropy(fixed):
    def loss(w, x, labels):
        z = x @ w
        z = z if fixed else z.softmax(1)  # culprit
        return F.cross_entropy(z, labels)

    return loss, weights(3, 4), torch.randn(5, 3), torch.randint(4, (5,))


@fault("loss-input", "twice")
def test_sigmoid_before_a_loss_that_takes_logits(fixed):
    def loss(w, x, y):
        z = x @ w
        z = z if fixed else z.sigmoid()  # culprit
        return F.binary_cross_entropy_with_logits(z.squeeze(1), y)

    return loss, weights(3, 1), torch.randn(5, 3), torch.rand(5).round()


@fault("vanishing", "larger weights")
def test_tiny_weights(fixed):
    tiny = lambda w: nn.init.normal_(w, std=0.01)  # noqa: E731
    return stack(6, 32, torch.tanh, nn.init.xavier_normal_ if fixed else tiny)


@fault("vanishing", "sigmoid")
def test_eight_sigmoid_layers(fixed):
    return stack(8, 16, torch.tanh if fixed else torch.sigmoid, nn.init.xavier_normal_)


@pytest.mark.slow
@fault("vanishing")
def test_so_many_sigmoid_layers_that_the_gradient_underflows(fixed):
    return stack(4 if fixed else 70, 8, torch.sigmoid)


@fault("vanishing", "larger weights")
def test_twenty_plain_convolutions(fixed):
    convs = [nn.Conv2d(8, 8, 3, padding=1) for _ in range(20)]
    for conv in convs if fixed else ():
        nn.init.kaiming_normal_(conv.weight)
    return fitted(nn.Sequential(*(m for conv in convs for m in (conv, nn.ReLU()))), 2, 8, 6, 6)


def recurrent(gain, activation, steps):
    w, u = trained(nn.init.orthogonal_(torch.empty(8, 8), gain)), weights(2, 8)

    def loss(xs):
        h = torch.zeros(3, 8)
        for x in xs:
            h = activation(h @ w + 0.1 * x @ u)
        return (h - 1).abs().mean()

    return loss, torch.randn(steps, 3, 2)


@fault("vanishing", "early steps")
def test_a_plain_recurrence_forgets(fixed):
    return recurrent(1.0 if fixed else 0.5, torch.tanh, 25)


@fault("exploding", "orthogonal")
def test_a_recurrence_with_a_large_spectral_radius(fixed):
    return recurrent(1.0 if fixed else 1.5, lambda h: h, 25)


@fault("exploding", "smaller weights")
def test_uniform_weights_that_are_all_positive(fixed):
    return stack(6, 32, torch.relu, nn.init.kaiming_normal_ if fixed else nn.init.uniform_)


@pytest.mark.slow
@fault("exploding")
def test_large_weights_with_tanh(fixed):
    return stack(20, 64, torch.tanh, nn.init.xavier_normal_ if fixed else nn.init.normal_)


@fault("exploding")
def test_residual_blocks_without_a_norm(fixed):
    blocks = [nn.Linear(16, 16) for _ in range(24)]
    for block in blocks:
        nn.init.normal_(block.weight, std=0.02 if fixed else 0.4)

    def loss(h):
        for block in blocks:
            update = block(h)  # culprit
            h = h + update
        return h.abs().mean()

    return loss, torch.randn(4, 16)


@fault("exploding", "too small")
def test_normalising_a_row_of_zeros(fixed):
    def loss(x, y):
        unit = F.normalize(x, dim=1, eps=0.1 if fixed else 1e-12)  # culprit
        return (unit * y).sum()

    return loss, trained([[0.0, 0.0], [1.0, 2.0]]), torch.randn(2, 2)


@fault("exploding", "divide")
def test_a_relative_error_of_a_target_near_zero(fixed):
    def loss(w, x, y):
        error = (x @ w - y).abs()
        relative = error / (y.abs() + (0.1 if fixed else 1e-8))  # culprit
        return relative.mean()

    return loss, weights(3), torch.randn(4, 3), torch.tensor([1.0, 0.0, 2.0, 3.0])


@fault("exploding", "standardise")
def test_features_that_are_not_standardised(fixed):
    layer = nn.Linear(2, 1)
    x = torch.randn(8, 2) * (1 if fixed else 5e4)
    return (lambda x, y: F.mse_loss(layer(x), y)), x, torch.randn(8, 1)


@healthy
def test_an_adapter_and_a_gate_that_start_at_zero():
    def loss(a, b, gate, w, x):
        return (x + x @ a @ b + gate.tanh() * (x @ w).relu()).square().mean()

    zero = trained(torch.zeros(2, 4))
    return loss, weights(4, 2), zero, trained(0.0), weights(4, 4), torch.randn(5, 4)


@healthy
def test_a_last_norm_and_a_head_that_start_at_zero():
    norm, head = nn.BatchNorm1d(4), nn.Linear(4, 2)
    nn.init.zeros_(norm.weight), nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
    branch = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), norm)
    return fitted(lambda x: head(x + branch(x)), 8, 4)


@healthy
def test_a_modulation_that_starts_at_zero():
    modulation, branch = nn.Linear(4, 8), nn.Linear(4, 4)
    nn.init.zeros_(modulation.weight), nn.init.zeros_(modulation.bias)

    def block(x):
        scale, gate = modulation(x).chunk(2, 1)
        return x + gate * branch(F.layer_norm(x, [4]) * (1 + scale))

    return fitted(block, 8, 4)


@healthy
def test_tiny_layer_scales():
    blocks = [nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8)) for _ in range(8)]
    scales = [nn.Parameter(torch.full((8,), 1e-6)) for _ in blocks]

    def model(h):
        for block, scale in zip(blocks, scales, strict=True):
            h = h + scale * block(h)
        return h

    return fitted(model, 4, 8)


@healthy
def test_biases_before_norms_and_a_padded_embedding():
    table = nn.Embedding(500, 4, padding_idx=0)
    model = nn.Sequential(table, nn.Conv1d(3, 4, 1), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout())
    return (lambda ids: model(ids).square().mean()), torch.tensor([[0, 5, 7], [0, 0, 9]])


@healthy
def test_a_bias_that_both_sides_of_a_distance_share():
    layer = nn.Linear(4, 3)
    return (lambda a, b: (layer(a) - layer(b)).square().mean()), *torch.randn(2, 5, 4)


@healthy
def test_a_classifier_that_is_sure_and_right():
    def loss(z, score, labels):
        sure = F.binary_cross_entropy(score.sigmoid(), labels.float())
        return sure + F.nll_loss(z.softmax(1).log(), labels) + F.cross_entropy(9 * z, labels)

    labels = torch.arange(10) % 2
    return loss, trained(12.0 * F.one_hot(labels)), trained(18.0 * labels - 9), labels


@healthy
def test_a_margin_that_is_met():
    return (lambda w, x: (1 - x @ w).relu().mean()), trained([2.0, 2.0]), 1 + torch.rand(5, 2)


@healthy
def test_one_step_from_a_state_of_zeros():
    return fitted(nn.GRUCell(3, 4), 5, 3)


@pytest.mark.slow
@healthy
def test_an_lstm_over_many_steps():
    lstm = nn.LSTM(3, 8, 2)
    return fitted(lambda x: lstm(x)[0][-1], 40, 2, 3)


@healthy
def test_a_gru_over_many_steps():
    gru = nn.GRU(3, 8)
    return fitted(lambda x: gru(x)[0][-1], 30, 2, 3)


@healthy
def test_six_default_layers():
    return stack(6, 32, torch.relu)


@healthy
def test_thirty_well_scaled_layers():
    return stack(30, 64, torch.relu, nn.init.kaiming_normal_)


@healthy
def test_a_loss_scale_and_a_sum_over_many_elements():
    layer = nn.Linear(8, 200)
    return (lambda x: 65536 * (layer(x) - 3).square().sum()), torch.randn(500, 8)


@healthy
def test_a_tiny_weight_on_a_term():
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    return (lambda x: first(x).square().mean() + 1e-8 * second(x).square().mean()), torch.randn(
        5, 4
    )


@healthy
def test_a_contrastive_loss_at_a_low_temperature():
    layer = nn.Linear(8, 16)

    def loss(a, b):
        a, b = F.normalize(layer(a)), F.normalize(layer(b))
        return F.cross_entropy(a @ b.T * 100, torch.arange(12))

    return loss, *torch.randn(2, 12, 8)


@healthy
def test_a_transformer_with_small_weights():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    for parameter in model.parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, std=0.02)
    return fitted(model, 2, 5, 16)
