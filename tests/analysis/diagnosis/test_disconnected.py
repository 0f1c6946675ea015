import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import graphlab as gl
from tests.support.faults import fault, healthy, trained, weights

KIND = "disconnected"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(?!graphlab|tests)")


def two_layers():
    return nn.Linear(4, 4), nn.Linear(4, 2), torch.randn(6, 4), torch.randn(6, 2)


@fault(KIND, "No gradient reaches body.weight")
def test_a_body_under_no_grad(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        with torch.set_grad_enabled(fixed):
            h = body(x).tanh()  # culprit
        return F.mse_loss(head(h), y)

    return loss, x, y


@fault(KIND, "NumPy")
def test_a_detour_through_numpy(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)
        numbers = h.detach().numpy()  # culprit
        h = h.sin() if fixed else torch.from_numpy(np.sin(numbers))
        return F.mse_loss(head(h), y)

    return loss, x, y


@fault(KIND, "moves the loss")
def test_item_of_a_penalty(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)
        sparsity = h.abs().mean()
        sparsity = sparsity if fixed else sparsity.item()  # culprit
        fit = F.mse_loss(head(h), y)
        return fit + 0.3 * sparsity

    return loss, x, y


@fault(KIND, "moves the loss")
def test_a_weight_decay_summed_in_python(fixed):
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))

    def loss(x):
        decay = 0
        for parameter in model.parameters():
            size = parameter.square().sum()
            decay += size if fixed else size.item()  # culprit
        return model(x).square().mean() + 0.01 * decay

    return loss, torch.randn(5, 4)


@fault(KIND, "moves the loss")
def test_a_weight_decay_of_data(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        weight = body.weight if fixed else body.weight.data  # culprit
        return F.mse_loss(head(body(x)), y) + 0.1 * weight.square().sum()

    return loss, x, y


@fault(KIND)
def test_a_loss_wrapped_to_make_backward_run(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        fit = F.mse_loss(head(body(x)), y)
        return fit if fixed else torch.tensor(fit.item(), requires_grad=True)  # culprit

    return loss, x, y


@fault(KIND)
def test_a_tensor_wrapped_as_a_new_leaf(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)
        h = h if fixed else torch.tensor(h, requires_grad=True)  # culprit
        return F.mse_loss(head(h), y)

    return loss, x, y


@fault(KIND)
def test_a_detached_tensor_that_requires_grad_again(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)
        h = h if fixed else h.clone().detach().requires_grad_()  # culprit
        return F.mse_loss(head(h), y)

    return loss, x, y


@fault(KIND)
def test_a_parameter_made_in_forward(fixed):
    scale, x = nn.Parameter(torch.ones(4)), torch.randn(6, 4)

    def loss(x):
        positive = scale.exp()
        positive = positive if fixed else nn.Parameter(positive)  # culprit
        return (x * positive).square().mean()

    return loss, x


@fault(KIND)
def test_generated_weights_written_through_data(fixed):
    maker, layer = nn.Linear(2, 8), nn.Linear(4, 2, bias=False).requires_grad_(not fixed)

    def loss(code, x):
        made = maker(code).view(2, 4)
        if fixed:
            return F.linear(x, made).square().mean()
        layer.weight.data = made  # culprit
        return layer(x).square().mean()

    return loss, torch.randn(2), torch.randn(5, 4)


@fault(KIND, "argmax")
def test_a_loss_of_the_argmax(fixed):
    body, _, x, _ = two_layers()

    def loss(x, y):
        z = body(x)
        guess = z.softmax(1) @ torch.arange(4.0) if fixed else z.argmax(1)  # culprit
        return (guess.float() - y).square().mean()

    return loss, x, torch.rand(6)


@fault(KIND)
def test_the_indices_of_max(fixed):
    body, _, x, _ = two_layers()
    table = nn.Embedding(4, 2)

    def loss(x):
        z = body(x)
        _, chosen = z.max(1)  # culprit
        words = z.softmax(1) @ table.weight if fixed else table(chosen)
        return words.square().mean()

    return loss, x


@fault(KIND, "bool")
def test_a_learnt_threshold(fixed):
    def loss(w, threshold, x):
        h = x * w
        keep = (h - threshold).sigmoid() if fixed else h > threshold  # culprit
        return (h * keep).square().mean()

    return loss, weights(4), trained(0.1), torch.randn(8, 4)


@fault(KIND, "int64")
def test_a_cast_to_integers(fixed):
    def loss(shift, w, x):
        shift = shift if fixed else shift.long()  # culprit
        return (x * w + shift).square().mean()

    return loss, trained([1.5]), weights(4), torch.randn(4)


@fault(KIND)
def test_sample_in_place_of_rsample(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        normal = torch.distributions.Normal(body(x), 1.0)
        z = normal.rsample() if fixed else normal.sample()  # culprit
        return F.mse_loss(head(z), y)

    return loss, x, y


@fault(KIND, "Reparameterise")
def test_a_draw_that_is_not_reparameterised(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        mean = body(x)
        z = mean + torch.randn(6, 4) if fixed else torch.normal(mean, 1.0)  # culprit
        return F.mse_loss(head(z), y)

    return loss, x, y


@fault(KIND, "math")
def test_a_parameter_given_to_the_math_module(fixed):
    def loss(log_scale, w, x):
        scale = log_scale.exp() if fixed else math.exp(log_scale)  # culprit
        return (x @ w * scale - 1).square().mean()

    return loss, trained(0.3), weights(2), torch.randn(4, 2)


@fault(KIND, "torch.stack")
def test_a_rotation_matrix_made_from_a_list(fixed):
    def loss(angle, x):
        row = [angle.cos(), angle.sin()]
        turn = torch.stack(row) if fixed else torch.tensor(row, requires_grad=True)  # culprit
        return (x @ turn - 1).square().mean()

    return loss, trained(0.3), torch.randn(4, 2)


@fault(KIND, "moves the loss")
def test_a_penalty_that_numpy_works_out(fixed):
    body, _, x, _ = two_layers()

    def loss(x):
        h = body(x)
        size = h.abs().max() if fixed else float(np.abs(h.detach().numpy()).max())  # culprit
        return h.square().mean() + 0.37 * size

    return loss, x


@fault(KIND, "moves the loss")
def test_terms_collected_in_a_new_leaf(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        sizes = [layer.weight.norm() for layer in (body, head)]
        sizes = torch.stack(sizes) if fixed else torch.tensor(sizes, requires_grad=True)  # culprit
        return F.mse_loss(head(body(x)), y) + sizes.sum()

    return loss, x, y


@fault(KIND, "have no target")
def test_a_weight_decay_does_not_hide_a_cut(fixed):
    def loss(w, b, x, y):
        binary = w + (w.sign() - w).detach() if fixed else w.sign()  # culprit
        return (x @ binary + b - y).square().mean() + 0.01 * w.square().sum()

    return loss, weights(4), weights(1), torch.randn(6, 4), torch.randn(6)


@fault(KIND, "moves the loss")
def test_a_gradient_penalty_without_create_graph(fixed):
    critic = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))

    def loss(x):
        x = x.clone().requires_grad_()
        score = critic(x).sum()
        (slope,) = torch.autograd.grad(score, x, retain_graph=True, create_graph=fixed)  # culprit
        return score + 10 * (slope.norm(dim=1) - 1).square().mean()

    return loss, torch.randn(5, 3)


@fault(KIND, "does not reach the loss")
def test_a_result_that_is_not_assigned(fixed):
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)  # culprit
        return F.mse_loss(head(h if fixed else x), y)

    return loss, x, y


@fault(KIND)
def test_a_codebook_that_only_a_straight_through_estimator_reads(fixed):
    body, head, x, y = two_layers()
    codebook = nn.Embedding(5, 4)

    def loss(x, y):
        z = body(x)
        code = codebook(torch.cdist(z, codebook.weight).argmin(1))
        passed = z + (code - z).detach()  # culprit
        return F.mse_loss(head(passed), y) + (F.mse_loss(code, z.detach()) if fixed else 0)

    return loss, x, y


@fault(KIND, "Nothing asks")
def test_everything_frozen(fixed):
    body, _, x, _ = two_layers()
    body.requires_grad_(fixed)
    return (lambda x: body(x).square().mean()), x


@healthy
def test_logging_with_item_and_an_accuracy():
    body, _, x, _ = two_layers()
    log = []

    def loss(x, labels):
        z = body(x)
        fit = F.cross_entropy(z, labels) + 0.5 * np.log(2 * np.pi)
        log.extend([fit.item(), body.weight.norm().item(), z.detach().numpy()])
        log.append((z.argmax(1) == labels).float().mean().item())
        return fit

    return loss, x, torch.randint(4, (6,))


@healthy
def test_a_loss_divided_by_its_own_size():
    body, head, x, y = two_layers()

    def loss(x, y):
        h = body(x)
        fit, sparsity = F.mse_loss(head(h), y), h.abs().mean()
        return fit / fit.item() + sparsity / sparsity.detach()

    return loss, x, y


@healthy
def test_a_target_network_that_is_not_frozen():
    online = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2))
    target = copy.deepcopy(online)

    def loss(state, action, reward, after):
        with torch.no_grad():
            wanted = reward + 0.9 * target(after).max(1).values
        return F.smooth_l1_loss(online(state).gather(1, action).squeeze(1), wanted)

    return loss, torch.randn(6, 3), torch.randint(2, (6, 1)), torch.randn(6), torch.randn(6, 3)


@healthy
def test_distillation():
    student, teacher = nn.Linear(4, 3), nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))

    def loss(x):
        wanted = teacher(x).detach().softmax(1)
        return F.kl_div(student(x).log_softmax(1), wanted, reduction="batchmean")

    return loss, torch.randn(6, 4)


@healthy
def test_a_siamese_network_with_a_stopped_side():
    body, head = nn.Linear(4, 4), nn.Linear(4, 4)

    def loss(a, b):
        return -F.cosine_similarity(head(body(a)), body(b).detach()).mean()

    return loss, torch.randn(6, 4), torch.randn(6, 4)


@healthy
def test_an_actor_and_its_critic():
    actor, critic = nn.Linear(4, 3), nn.Linear(4, 1)

    def loss(state, action, returns):
        advantage = returns - critic(state).squeeze(1)
        policy = torch.distributions.Categorical(logits=actor(state))
        gain = policy.log_prob(action) * advantage.detach()
        return advantage.square().mean() - gain.mean() - 0.01 * policy.entropy().mean()

    return loss, torch.randn(6, 4), torch.randint(3, (6,)), torch.randn(6)


@healthy
def test_a_logsumexp_by_hand():
    def loss(z):
        peak = z.max(1, keepdim=True).values.detach()
        return (peak + (z - peak).exp().sum(1, keepdim=True).log()).mean()

    return loss, weights(3, 4)


@healthy
def test_a_loss_that_reports_one_number_and_trains_another():
    def loss(w, x):
        smooth, hard = (x @ w).sigmoid().mean(), (x @ w > 0).float().mean()
        return smooth + (hard - smooth).detach()

    return loss, weights(3), torch.randn(6, 3)


@healthy
def test_a_hard_gumbel_softmax_and_a_top_k():
    def loss(z, v, y):
        return ((F.gumbel_softmax(z, hard=True) @ v - y).square()).topk(2).values.mean()

    return loss, weights(5, 3), weights(3), torch.randn(5)


@healthy
def test_truncated_backpropagation_and_running_statistics():
    cell, norm = nn.GRUCell(3, 3), nn.BatchNorm1d(3)

    def loss(xs):
        h = torch.zeros(4, 3)
        for t, x in enumerate(xs):
            h = cell(norm(x), h.detach() if t == 2 else h)
        return h.square().mean()

    return loss, torch.randn(4, 4, 3)


@healthy
def test_spectral_norm():
    layer = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 3))
    return (lambda x: layer(x).square().mean()), torch.randn(5, 4)


@healthy
def test_a_second_output_that_the_first_does_not_need():
    body, head, x, _ = two_layers()
    return (lambda x: (body(x).square().mean(), head(x))), x


def test_a_detach_that_harms_nothing_is_a_question():
    def loss(w, x):
        h = x @ w
        return (h * h.tanh().detach()).sum()

    (finding,) = gl.diagnose(loss, weights(3), torch.randn(4, 3)).findings
    assert (finding.kind, finding.severity) == (KIND, "note")
    assert finding.message.endswith("?")
