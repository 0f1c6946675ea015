import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.support.faults import fault, healthy, weights

KIND = "broadcast"
pytestmark = pytest.mark.filterwarnings("ignore:Using a target size")


def regression(criterion):
    @fault(KIND, "(6, 6)")
    def test(fixed):
        def loss(w, x, y):
            predicted = x @ w
            return criterion(predicted, y[:, None] if fixed else y)  # culprit

        return loss, weights(3, 1), torch.randn(6, 3), torch.randn(6)

    return test


test_mse_loss = regression(nn.MSELoss())
test_l1_loss = regression(F.l1_loss)
test_huber_loss = regression(F.smooth_l1_loss)


@fault(KIND)
def test_a_target_that_is_made_a_column(fixed):
    def loss(w, x, y):
        error = x @ w - (y if fixed else y.view(-1, 1))  # culprit
        return error.square().mean()

    return loss, weights(3), torch.randn(6, 3), torch.randn(6)


@fault(KIND)
def test_a_cross_entropy_by_hand_is_one_finding(fixed):
    def loss(w, x, y):
        p = (x @ w).sigmoid()
        p = p[:, 0] if fixed else p
        ones = y * p.log()  # culprit
        zeros = (1 - y) * (1 - p).log()
        return -(ones + zeros).mean()

    return loss, weights(3, 1), torch.randn(6, 3), torch.tensor([0.0, 1, 1, 0, 1, 0])


@fault(KIND)
def test_a_temporal_difference_target(fixed):
    def loss(w, state, action, reward, later):
        later = later.max(1, keepdim=not fixed).values
        wanted = reward + 0.9 * later  # culprit
        value = (state @ w).gather(1, action)
        return ((value[:, 0] if fixed else value) - wanted).square().mean()

    data = torch.randn(6, 3), torch.randint(2, (6, 1)), torch.randn(6), torch.randn(6, 2)
    return loss, weights(3, 2), *data


@fault(KIND)
def test_a_reward_that_is_made_a_column(fixed):
    def loss(value, reward, later):
        wanted = reward.unsqueeze(1) + 0.9 * (later.unsqueeze(1) if fixed else later)  # culprit
        return F.smooth_l1_loss(value, wanted)

    return loss, weights(6, 1), torch.randn(6), torch.randn(6)


@fault(KIND)
def test_a_policy_gradient(fixed):
    def loss(z, action, returns):
        log_p = z.log_softmax(1).gather(1, action.unsqueeze(1))
        gain = (log_p.squeeze(1) if fixed else log_p) * returns  # culprit
        return -gain.mean()

    return loss, weights(6, 3), torch.randint(3, (6,)), torch.randn(6)


@fault(KIND)
def test_weights_for_each_sample(fixed):
    def loss(z, labels, importance):
        each = F.cross_entropy(z, labels, reduction="none")
        weighted = each * (importance[:, 0] if fixed else importance)  # culprit
        return weighted.sum(1 - fixed).mean()

    return loss, weights(6, 3), torch.randint(3, (6,)), torch.rand(6, 1)


@fault(KIND, "(3, 3, 4, 5)")
def test_a_mask_without_its_channel(fixed):
    def loss(z, mask):
        p = z.sigmoid()
        mask = mask[:, None] if fixed else mask
        overlap = (p * mask).sum()  # culprit
        return 1 - 2 * overlap / (p.sum() + mask.sum())

    return loss, weights(3, 1, 4, 5), torch.rand(3, 4, 5).round()


@fault(KIND, "keepdim")
def test_rows_normalised_without_keepdim(fixed):
    def loss(z, y):
        e = z.exp()
        total = e.sum(1, keepdim=fixed)
        p = e / total  # culprit
        return (p - y).square().mean()

    return loss, weights(4, 4), torch.rand(4, 4)


@fault(KIND, "keepdim")
def test_a_norm_with_an_epsilon_without_keepdim(fixed):
    def loss(x, y):
        unit = x / (x.square().sum(-1, keepdim=fixed).sqrt() + 1e-6)  # culprit
        return (unit * y).sum()

    return loss, weights(3, 3, 3), torch.randn(3, 3, 3)


@fault(KIND, "keepdim")
def test_a_maximum_without_keepdim(fixed):
    def loss(z, y):
        shifted = z - z.max(1, keepdim=fixed).values  # culprit
        return (shifted.exp() * y).sum()

    return loss, weights(4, 4), torch.rand(4, 4)


@healthy
def test_every_positive_against_every_negative():
    def loss(w, good, bad):
        return (1 - ((good @ w)[:, None] - bad @ w)).relu().mean()

    return loss, weights(3), *torch.randn(2, 6, 3)


@healthy
def test_squared_distances_from_norms():
    def loss(a, b):
        squares = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
        return (-squares / 4).exp().mean()

    return loss, weights(5, 3), torch.randn(5, 3)


@healthy
def test_a_chamfer_distance():
    return (lambda a, b: (a[:, None] - b).square().sum(-1).amin(1).mean()), *weights(2, 5, 3)


@healthy
def test_a_kernel_between_two_samples():
    def loss(a, b):
        return (-(a[:, None] - b).square()).exp().mean()

    return loss, weights(6), torch.randn(6)


@healthy
def test_an_energy_distance():
    def loss(a, b):
        return 2 * (a[:, None] - b).abs().mean() - (a[:, None] - a).abs().mean()

    return loss, weights(6), torch.randn(6)


@healthy
def test_graph_attention():
    def loss(h, left, right):
        scores = F.leaky_relu(h @ left + (h @ right).T)
        return (scores.softmax(1) @ h).square().mean()

    return loss, torch.randn(5, 3), weights(3, 1), weights(3, 1)


@healthy
def test_a_column_against_itself():
    def loss(w, x):
        scores = x @ w
        return (scores - scores.T).square().mean()

    return loss, weights(3, 1), torch.randn(6, 3)


@healthy
def test_a_normalised_adjacency_matrix():
    def loss(links, h):
        scale = links.sum(1).rsqrt()
        return ((links * scale * scale[:, None]) @ h).square().mean()

    links = torch.rand(4, 4)
    return loss, links + links.T, weights(4, 2)


@healthy
def test_as_many_examples_as_features():
    def loss(w, bias, x, time, frequencies):
        h = (x - x.mean(0)) / x.std(0) @ w + bias
        h = h * h.norm(dim=1, keepdim=True) + (time * frequencies).sin()
        return h.square().mean()

    return loss, weights(4, 4), weights(4), torch.randn(4, 4), torch.rand(4, 1), torch.rand(4)


@healthy
def test_a_quantile_loss_with_as_many_quantiles_as_examples():
    def loss(w, x, y, levels):
        error = y - x @ w
        return torch.maximum(levels * error, (levels - 1) * error).mean()

    return loss, weights(3, 4), torch.randn(4, 3), torch.randn(4, 1), torch.rand(4)
