"""Faults that only an experiment shows, and healthy designs that look like them."""

import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal
from torch.nn import functional as F

import graphlab as gl
from tests.support.faults import fault, healthy


def mlp(inputs=6, outputs=4, *middle):
    return nn.Sequential(nn.Linear(inputs, 16), *middle, nn.Tanh(), nn.Linear(16, outputs))


def classes(rows=10):
    return torch.randn(rows, 6), torch.arange(rows) % 4


def causal(length):
    return nn.Transformer.generate_square_subsequent_mask(length)


@fault("batch-mixing", "batch_first")
def test_a_recurrence_over_the_batch(fixed):
    lstm, head = nn.LSTM(3, 8, batch_first=fixed), nn.Linear(8, 2)

    def loss(x, y):
        states, _ = lstm(x)  # culprit
        return F.cross_entropy(head(states[:, -1]), y)

    return loss, torch.randn(5, 4, 3), torch.arange(5) % 2


@fault("batch-mixing", "reshape")
def test_a_reshape_for_a_transpose(fixed):
    gru, head = nn.GRU(3, 8), nn.Linear(8, 2)

    def loss(x, y):
        steps = x.transpose(0, 1) if fixed else x.reshape(4, 5, 3)  # culprit
        return F.cross_entropy(head(gru(steps)[0][-1]), y)

    return loss, torch.randn(5, 4, 3), torch.arange(5) % 2


@fault("batch-mixing", "batch axis")
def test_log_probabilities_down_the_batch(fixed):
    model = mlp()

    def loss(x, y):
        log_p = model(x).log_softmax(dim=int(fixed))  # culprit
        return F.nll_loss(log_p, y)

    return loss, *classes()


@fault("batch-mixing", "batch axis")
def test_features_normalised_down_the_batch(fixed):
    model, head = mlp(6, 8), nn.Linear(8, 4)

    def loss(x, y):
        unit = F.normalize(model(x), dim=int(fixed))  # culprit
        return F.cross_entropy(head(unit), y)

    return loss, *classes()


@fault("batch-mixing", "same order")
def test_scores_and_targets_flattened_in_different_orders(fixed):
    gru, head = nn.GRU(3, 8), nn.Linear(8, 4)

    def loss(x, y):
        scores = head(gru(x.transpose(0, 1))[0]).flatten(0, 1)
        return F.cross_entropy(scores, (y.T if fixed else y).flatten())  # culprit

    return loss, torch.randn(5, 3, 3), torch.randint(4, (5, 3))


@healthy
def test_time_first():
    lstm, head = nn.LSTM(3, 8, bidirectional=True), nn.Linear(16, 2)

    def loss(x, last, each):
        scores = head(lstm(x)[0])
        return F.cross_entropy(scores[-1], last) + F.mse_loss(scores, each)

    return loss, torch.randn(5, 5, 3), torch.arange(5) % 2, torch.randn(5, 5, 2)


@healthy
def test_batch_statistics_by_hand():
    first, head = nn.Linear(6, 8), nn.Linear(9, 4)

    def loss(x, y):
        h = first(x)
        centred = h - h.sum(0) / len(h)
        h = centred / (centred.square().mean(0) + 1e-5).sqrt()
        h = torch.cat([h.tanh(), h.tanh().std(0).mean().expand(len(h), 1)], 1)
        return F.cross_entropy(head(h), y)

    return loss, *classes()


@healthy
def test_contrastive_and_ranking_losses():
    model = mlp(6, 8, nn.BatchNorm1d(16))

    def loss(a, b):
        z, other = F.normalize(model(a)), F.normalize(model(b))
        scores = z @ other.T / 0.2
        both = -(scores.log_softmax(0).diag() + scores.log_softmax(1).diag()).mean()
        hardest = (torch.cdist(z, other) + 9 * torch.eye(len(z))).min(1).values
        triplet = ((z - other).norm(dim=1) - (z - other.roll(1, 0)).norm(dim=1) + 1).relu()
        decorrelated = (F.normalize(z, dim=0).T @ F.normalize(other, dim=0) - torch.eye(8)).square()
        return both + triplet.mean() + (1 - hardest).relu().mean() + decorrelated.mean()

    return loss, torch.randn(7, 6), torch.randn(7, 6)


@healthy
def test_a_partial_likelihood_over_the_batch():
    model = mlp(6, 1)

    def loss(x, event):
        risk = model(x)[:, 0]
        return (
            -((risk - risk.exp().cumsum(0).log()) * event).mean()
            - (risk.log_softmax(0) * event).mean()
        )

    return loss, torch.randn(9, 6), torch.rand(9)


@healthy
def test_graph_networks():
    first, second, third = nn.Linear(6, 8), nn.Linear(8, 8), nn.Linear(8, 4)

    def loss(x, y, adjacency, source, target):
        h = (adjacency @ first(x)).tanh()
        h = h + torch.zeros_like(h).index_add(0, target, second(h)[source]).tanh()
        attention = (h @ h.T).masked_fill(adjacency == 0, -1e9).softmax(1)
        return F.cross_entropy(third(attention @ h), y)

    adjacency = ((torch.rand(10, 10) < 0.3) | torch.eye(10).bool()) / 3
    return loss, *classes(), adjacency, *torch.randint(10, (2, 10))


@healthy
def test_mixup_of_inputs_and_features():
    body, head = mlp(6, 8), nn.Linear(8, 4)

    def loss(x, y, order):
        h = body(0.7 * x + 0.3 * x[order])
        scores = head(0.6 * h + 0.4 * h[order] + 0.1 * h.flip(0))
        return 0.6 * F.cross_entropy(scores, y) + 0.4 * F.cross_entropy(scores, y[order])

    return loss, *classes(), torch.randperm(10)


@healthy
def test_a_bag_of_instances():
    body, score, head = mlp(6, 8), nn.Linear(8, 2), nn.Linear(8, 3)

    def loss(x):
        h = body(x)
        return F.cross_entropy(head(score(h).softmax(0).T @ h), torch.tensor([0, 1]))

    return loss, torch.randn(10, 6)


@healthy
def test_patches_with_a_class_token_and_windows():
    patches, token = nn.Conv2d(1, 8, 2, 2), nn.Parameter(torch.randn(1, 1, 8))
    layer, head = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.Linear(8, 4)

    def loss(images, y):
        h = patches(images).flatten(2).transpose(1, 2)
        h = layer(h.reshape(-1, 2, 8)).reshape(h.shape)
        return F.cross_entropy(head(layer(torch.cat([token.expand(4, 1, 8), h], 1))[:, 0]), y)

    return loss, torch.randn(4, 1, 4, 4), torch.arange(4)


@fault("future-leak", "on the left")
def test_a_convolution_that_is_padded_on_both_sides(fixed):
    embed, conv, head = nn.Embedding(20, 8), nn.Conv1d(8, 8, 3), nn.Linear(8, 20)

    def loss(x, y):
        h = F.pad(embed(x).transpose(1, 2), (2, 0) if fixed else (1, 1))
        h = conv(h)  # culprit
        return F.cross_entropy(head(h.transpose(1, 2)).transpose(1, 2), y)

    text = torch.randint(20, (3, 9))
    return loss, text[:, :-1].clone(), text[:, 1:].clone()


@fault("future-leak")
def test_a_language_model_that_reads_both_ways(fixed):
    embed, gru = nn.Embedding(20, 8).requires_grad_(False), nn.GRU(8, 8, bidirectional=not fixed)
    head = nn.Linear(8 if fixed else 16, 20)

    def loss(text):  # time first
        log_p = head(gru(embed(text[:-1]))[0]).log_softmax(-1)
        return -log_p.gather(2, text[1:, :, None]).mean()

    return loss, torch.randint(20, (9, 3))


@fault("future-leak", "causal mask")
def test_a_mask_that_is_off_by_one(fixed):
    embed, qkv, head = nn.Embedding(20, 8), nn.Linear(8, 24), nn.Linear(8, 20)

    def loss(text):
        q, k, v = qkv(embed(text)).chunk(3, -1)
        hidden = torch.ones(8, 8).triu(1 if fixed else 2).bool()
        h = (q @ k.mT / 3).masked_fill(hidden, -torch.inf).softmax(-1) @ v  # culprit
        labels = F.pad(text, (0, 1), value=-100)[:, 1:]
        return F.cross_entropy(head(h).flatten(0, 1), labels.flatten())

    return loss, torch.randint(20, (1, 8))


@healthy
def test_a_decoder_that_copies_or_reverses_its_source():
    embed, head = nn.Embedding(20, 8), nn.Linear(8, 20)
    model = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)

    def loss(text):
        given = F.pad(text, (1, 0))[:, :-1]
        scores = head(model(embed(text), embed(given), tgt_mask=causal(6)))
        return F.cross_entropy(scores.transpose(1, 2), text)

    return loss, torch.randint(1, 20, (4, 6))


@fault("loss-input", "log_softmax")
def test_probabilities_for_a_negative_log_likelihood(fixed):
    model = mlp()

    def loss(x, y):
        p = model(x).log_softmax(1) if fixed else model(x).softmax(1)  # culprit
        return F.nll_loss(p, y)

    return loss, *classes()


@fault("loss-input", "without end")
def test_logits_for_a_negative_log_likelihood(fixed):
    model = mlp(6, 4)

    def loss(x, y):
        return F.nll_loss(model(x).log_softmax(1) if fixed else model(x), y)  # culprit

    return loss, *classes()


@fault("loss-input", "without end")
def test_logits_for_a_divergence(fixed):
    model = mlp()

    def loss(x, teacher):
        given = (model(x) / 2).log_softmax(1) if fixed else model(x) / 2
        return F.kl_div(given, teacher.log_softmax(1), reduction="sum", log_target=True)  # culprit

    return loss, torch.randn(10, 6), torch.randn(10, 4)


@fault("loss-input", "softmax of those scores")
def test_logits_for_soft_targets(fixed):
    model = mlp()

    def loss(x, teacher):
        return F.cross_entropy(model(x), teacher.softmax(1) if fixed else teacher)  # culprit

    return loss, torch.randn(10, 6), torch.randn(10, 4)


@healthy
def test_losses_that_are_meant_for_probabilities():
    model = mlp()

    def loss(x, y, cost):
        z = model(x)
        p, hot = z.softmax(1), F.one_hot(y, 4)
        dice = 1 - 2 * (p * hot).sum() / (p.sum() + hot.sum())
        focal = F.nll_loss((1 - p).square() * z.log_softmax(1), y)
        by_hand = F.nll_loss(z, y) + z.logsumexp(1).mean()
        again = F.cross_entropy(z.log_softmax(1), y) + Categorical(probs=p).entropy().mean()
        return (
            dice + focal + by_hand + again + (p * cost).sum(1).mean() + F.mse_loss(p, hot.float())
        )

    return loss, *classes(), torch.randn(10, 4)


@fault("loss-balance", "same way")
def test_a_target_in_thousands_beside_a_class(fixed):
    trunk, price, kind = mlp(6, 8), nn.Linear(8, 1), nn.Linear(8, 4)

    def loss(x, y, dollars):
        h = trunk(x)
        error = F.mse_loss(price(h), dollars)  # culprit
        return F.cross_entropy(kind(h), y) + error

    return loss, *classes(), (1 + torch.rand(10, 1)) * (1 if fixed else 300)


@fault("loss-balance", "weight them")
def test_a_regulariser_that_drowns_the_task(fixed):
    model = mlp()

    def loss(x, y):
        penalty = sum(weight.square().sum() for weight in model.parameters())
        return F.cross_entropy(model(x), y) + (1e-3 if fixed else 30) * penalty

    return loss, *classes()


@fault("loss-balance", "Example 7")
def test_a_code_for_a_missing_value(fixed):
    model, (x, _), y = mlp(6, 1), classes(16), torch.randn(16, 1)
    y[7] = 0.0 if fixed else -999.0
    return (lambda x, y: F.mse_loss(model(x), y)), x, y


def vae(sample, weight=1.0, pixels=200):
    encoder, decoder = mlp(pixels, 8), mlp(4, pixels)

    def loss(x):
        mean, spread = encoder(x).chunk(2, 1)
        posterior = Normal(mean, spread.exp())
        z = getattr(posterior, sample)()  # culprit
        divergence = torch.distributions.kl_divergence(posterior, Normal(0, 1)).sum(1)
        error = (decoder(z) - x).square().sum(1)
        return (error + weight * divergence).mean()

    return loss, torch.rand(10, pixels)


@fault("disconnected", "rsample")
def test_a_vae_that_samples(fixed):
    return vae("rsample" if fixed else "sample")


@healthy
def test_a_vae_whose_reconstruction_leads():
    return vae("rsample", 1e-3)


@healthy
def test_an_actor_and_a_critic():
    trunk, actor, critic = mlp(6, 8), nn.Linear(8, 4), nn.Linear(8, 1)

    def loss(state, returns):
        h = trunk(state)
        policy, value = Categorical(logits=actor(h)), critic(h)[:, 0]
        gain = policy.log_prob(policy.sample()) * (returns - value.detach())
        return -gain.mean() + 0.5 * F.mse_loss(value, returns) - 0.01 * policy.entropy().mean()

    return loss, torch.randn(12, 6), torch.randn(12)


@fault("underflow", "GradScaler")
def test_a_mean_over_many_elements_in_half_precision(fixed):
    model = mlp(6, 300)

    def loss(x, y):
        with torch.autocast("cpu", torch.float16):
            found = model(x)
        return F.mse_loss(found.float(), y) * 1e-4 * (2**14 if fixed else 1)

    return loss, torch.randn(64, 6), torch.randn(64, 300)


def test_each_fault_gets_its_own_reason():

    for name, reason in {
        "whitening_repeated_eigenvalues": "Two eigenvalues are equal, at 0.001",
        "penalty_without_create_graph": "create_graph=True",
        "reentrant_checkpoint_frozen_input": "use_reentrant=False",
    }.items():
        case = runpy.run_path(Path(__file__).parents[2] / f"cases/gradient_bugs/{name}.py")
        model, inputs = case["build"]()
        with pytest.warns() if "checkpoint" in name else torch.enable_grad():
            with gl.record() as run:
                model(*inputs).backward()
            assert reason in str(gl.diagnose(run).findings[0])
            assert reason in str(gl.diagnose(model, *inputs).findings[0])
    x = torch.eye(3, requires_grad=True)
    assert "singular values are equal" in str(gl.diagnose(lambda x: x.svd().U[0].sum(), x))


def test_a_fresh_lstm_is_one_note_that_does_not_advise_an_lstm():
    torch.manual_seed(0)
    lstm = nn.LSTM(3, 8, 2)
    report = gl.diagnose(lambda x: lstm(x)[0][-1].square().mean(), torch.randn(30, 2, 3))
    (finding,) = report.findings
    assert finding.severity == "note" and "forget gate" in finding.fix and "GRU" not in finding.fix


def test_a_check_of_the_users():
    @gl.checks.register("large-logits")
    def large_logits(debugger):
        for node in debugger.graph.operations:
            if node.type == "Softmax" and abs(debugger.value(node.inputs[0])).max() > 3:
                yield gl.Finding(
                    "large-logits", "warning", node, node.source, "Large", "", "Scale."
                )

    def loss(z):
        return gl.ops.softmax(z)[0]

    try:
        assert [x.title for x in gl.diagnose(loss, [0.0, 3.5, 3.0]).findings] == ["Large"]
        assert "large-logits" in gl.diagnose(loss, [0.0, 1.0]).checked
        gl.checks.register("large-logits", lambda debugger: 1 / 0)
        assert "ZeroDivisionError" in gl.diagnose(loss, [0.0, 1.0]).unchecked["large-logits"]
    finally:
        gl.checks.remove("large-logits")
    assert "large-logits" not in str(gl.diagnose(loss, [0.0, 1.0]))
    with pytest.raises(gl.GraphError, match="own kinds"):
        gl.checks.register("broadcast")
