import torch
from torch import nn
from torch.nn import functional as F

from tests.support.faults import fault, healthy, serious, trained, weights

VALUE, GRADIENT = "non-finite-value", "non-finite-gradient"
INF, NAN = float("inf"), float("nan")


@fault(VALUE, "logsigmoid")
def test_log_of_a_saturated_sigmoid(fixed):
    def loss(z):
        p = torch.sigmoid(z)
        log_p = F.logsigmoid(z) if fixed else p.log()  # culprit
        return -log_p.mean()

    return loss, trained([1.0, -200.0, 0.3, 2.0])


@fault(VALUE, "overflows float32")
def test_a_softmax_by_hand(fixed):
    def loss(z):
        z = z - z.max().detach() if fixed else z
        e = z.exp()  # culprit
        p = e / e.sum()
        return (p * torch.arange(3)).sum()

    return loss, trained([99.0, 100.0, 98.0])


@fault(VALUE, "empty")
def test_the_mean_of_nothing(fixed):
    def loss(x, keep):
        chosen = x[keep]
        rest = x.square().mean()
        part = chosen.sum() / keep.sum().clamp(min=1) if fixed else chosen.mean()  # culprit
        return rest + part

    return loss, weights(4), torch.zeros(4, dtype=torch.bool)


@fault(VALUE, "every label is ignored")
def test_every_label_ignored(fixed):
    def loss(z, labels):
        return F.cross_entropy(z, labels)  # culprit

    return loss, weights(3, 4), torch.tensor([1 if fixed else -100, -100, -100])


@fault(VALUE, "too few")
def test_the_std_of_one_sample(fixed):
    def loss(x):
        spread = x.var(0, correction=0 if fixed else 1)  # culprit
        return (x / (spread + 1)).square().sum()

    return loss, weights(1, 3)


@fault(VALUE, "fractional power")
def test_a_root_of_a_negative_number(fixed):
    def loss(x):
        base = x.abs() if fixed else x
        y = base**1.5  # culprit
        return y.sum()

    return loss, trained([1.0, -2.0, 3.0])


@fault(VALUE, "domain")
def test_a_variance_that_rounds_below_zero(fixed):
    def loss(mean, mean_square):
        variance = mean_square - mean * mean
        variance = variance.clamp(min=1e-6) if fixed else variance
        return variance.sqrt().sum()  # culprit

    return loss, trained([1.0, 2.0]), torch.tensor([0.9999999, 5.0])


@fault(VALUE, "x [2, 1] is NaN")
def test_nan_in_the_data(fixed):
    first, second = nn.Linear(3, 4), nn.Linear(4, 1)

    def loss(x):
        x = x.nan_to_num() if fixed else x
        x = x.view(-1, 3)
        h = first(x)  # culprit
        return second(h.relu()).square().mean()

    x = torch.randn(5, 3)
    x[2, 1] = NAN
    return loss, x


@fault(VALUE, "earlier update")
def test_spoilt_weights_are_one_finding(fixed):
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    for parameter in () if fixed else model.parameters():
        nn.init.constant_(parameter, NAN)
    return (lambda x: model(x).square().mean()), torch.randn(5, 3)


@fault(VALUE, "0 × −inf")
def test_the_entropy_of_masked_logits(fixed):
    def loss(z, banned):
        z = z.masked_fill(banned, -1e9 if fixed else -INF)
        log_p = z.log_softmax(-1)
        terms = log_p.exp() * log_p  # culprit
        return terms.sum()

    return loss, weights(2, 3), torch.tensor([False, True, False])


@fault(VALUE, "0 × −inf")
def test_a_mask_made_by_multiplying(fixed):
    def loss(scores, keep):
        bias = (1 - keep) * (-1e9 if fixed else -INF)  # culprit
        return (scores + bias).softmax(-1).square().sum()

    return loss, weights(2, 3), torch.tensor([1.0, 1.0, 0.0])


@fault(VALUE, "constant")
def test_a_constant_mask_made_by_multiplying(fixed):
    def loss(scores):
        bias = torch.ones(3, 3).triu(1) * (-1e9 if fixed else -INF)  # culprit
        weights = (scores + bias).softmax(-1)
        return weights.square().sum()

    return loss, weights(3, 3)


@fault(VALUE, "masked element")
def test_the_right_answer_is_masked(fixed):
    def loss(z, banned, labels):
        z = z.masked_fill(banned, -INF)  # culprit
        return F.cross_entropy(z, labels)

    return loss, weights(2, 3), torch.tensor([False, True, False]), torch.tensor([0, 1 + fixed])


@fault(VALUE, "float16")
def test_a_sum_of_squares_in_half_precision(fixed):
    def loss(x):
        x = x.float() if fixed else x
        squares = x * x
        total = squares.sum()  # culprit
        return total.sqrt()

    return loss, trained(100 + torch.randn(30), torch.float16)


@fault(VALUE, "leaves zeros")
def test_a_norm_that_overflows_without_a_nan(fixed):
    def loss(x, y):
        x = x.float() if fixed else x
        squares = x * x  # culprit
        return (x * squares.mean(1, keepdim=True).rsqrt() * y).sum()

    return loss, trained([[300.0, -20.0], [400.0, 1.0]], torch.float16), torch.randn(2, 2).half()


@fault(VALUE, "0 ÷ 0")
def test_an_epsilon_that_half_precision_cannot_hold(fixed):
    def loss(x, w):
        size = x.abs().sum(1, keepdim=True) + (1e-3 if fixed else 1e-12)
        unit = x / size  # culprit
        return (unit * w).sum()

    return loss, torch.tensor([[0.0, 0.0], [1.0, 2.0]]).half(), trained([1, 2], torch.float16)


@fault(VALUE)
def test_a_fault_beside_a_causal_mask(fixed):
    def loss(q, k):
        future = torch.ones(4, 4, dtype=torch.bool).triu(1)
        bias = torch.zeros(4, 4).masked_fill(future, -INF)
        k = k.abs() if fixed else k
        k = k.log()  # culprit
        return (q @ k.T + bias).softmax(-1).square().sum()

    k = torch.rand(4, 2) + 0.5
    k[2, 0] = -1
    return loss, weights(4, 2), k


@fault(VALUE)
def test_a_discarded_nan_is_not_blamed_for_another(fixed):
    def loss(w, x, y):
        safe = torch.where(x > 0, x.log(), 0)
        ratio = w / (y + fixed)  # culprit
        return (safe * w + ratio).sum()

    return loss, weights(3), torch.tensor([-1.0, 2.0, 3.0]), torch.tensor([1.0, 0.0, 1.0])


@fault(VALUE, "AtenLgamma")
def test_an_op_that_pytorch_runs(fixed):
    def loss(x):
        y = torch.lgamma(x + fixed)  # culprit
        return y.sum()

    return loss, trained([0.0, 2.5])


@fault(VALUE, "0 ÷ 0")
def test_an_empty_class_in_a_dice_loss(fixed):
    def loss(z, target):
        p = z.relu()
        overlap, total = (p * target).sum(1), (p + target).sum(1)
        dice = 2 * overlap / (total + fixed)  # culprit
        return 1 - dice.mean()

    return loss, trained([[1.0, 2.0], [-1.0, -2.0]]), torch.tensor([[1.0, 0.0], [0.0, 0.0]])


@fault(GRADIENT, "too late")
def test_where_after_a_division_by_zero(fixed):
    def loss(a, b):
        ratio = a / (torch.where(b == 0, 1, b) if fixed else b)  # culprit
        return torch.where(b == 0, 0, ratio).sum()

    return loss, weights(3), torch.tensor([1.0, 0.0, 2.0])


@fault(GRADIENT)
def test_nan_to_num_after_a_log(fixed):
    def loss(p):
        log_p = (p + 1e-3 * fixed).log()  # culprit
        return (p * log_p).nan_to_num().sum()

    return loss, trained([0.0, 0.4, 0.6])


@fault(GRADIENT)
def test_clamp_after_a_log(fixed):
    def loss(p):
        log_p = (p + 1e-3 * fixed).log()  # culprit
        return log_p.clamp(min=-100).sum()

    return loss, trained([0.0, 0.4, 0.6])


@fault(GRADIENT, "slope")
def test_a_focal_loss_with_gamma_below_one(fixed):
    def loss(z):
        p = torch.sigmoid(z)
        focus = (1 - p + 1e-6 * fixed) ** 0.5  # culprit
        return -(focus * F.logsigmoid(z)).mean()

    return loss, trained([30.0, 0.1, -1.0])


@fault(GRADIENT, "slope")
def test_the_diagonal_of_a_distance_matrix(fixed):
    def loss(x):
        squares = (x[:, None] - x[None]).square().sum(-1)
        distances = (squares + 1e-8 * fixed).sqrt()  # culprit
        return distances.triu(1).sum()

    return loss, weights(4, 3)


@fault(GRADIENT, "slope")
def test_an_epsilon_outside_the_root(fixed):
    def loss(x, y):
        centred = x - x.mean(1, keepdim=True)
        variance = centred.square().mean(1, keepdim=True)
        spread = (variance + 0.01).sqrt() if fixed else variance.sqrt() + 1e-5  # culprit
        return (centred / spread * y).sum()

    return loss, trained([[2.0, 2.0, 2.0], [1.0, 2.0, 4.0]]), torch.randn(2, 3)


@fault(GRADIENT, "exponent")
def test_a_learnt_exponent_of_a_negative_number(fixed):
    def loss(x, p):
        return ((x.abs() if fixed else x) ** p).sum()  # culprit

    return loss, torch.tensor([-2.0, 3.0]), trained(2.0)


@fault(GRADIENT, "multiplies by the inf")
def test_a_learnt_temperature_after_the_mask(fixed):
    def loss(scores, temperature, banned):
        scores = scores.masked_fill(banned, -1e4 if fixed else -INF)
        scaled = scores / temperature  # culprit
        return scaled.softmax(-1).square().sum()

    return loss, weights(2, 3), trained(1.5), torch.tensor([False, True, False])


@fault(GRADIENT)
def test_logsumexp_of_a_row_that_is_masked_whole(fixed):
    def loss(scores, banned):
        scores = scores + torch.zeros(2, 2).masked_fill(banned, -1e4 if fixed else -INF)
        rows = scores.logsumexp(-1)  # culprit
        return rows.logsumexp(0)

    return loss, weights(2, 2), torch.tensor([[True, True], [False, False]])


@fault(GRADIENT)
def test_repeated_eigenvalues(fixed):
    def loss(a, y):
        vectors = torch.linalg.eigh(a @ a.T).eigenvectors  # culprit
        return (vectors.square() * y + vectors).sum()

    return loss, weights(3, 3) if fixed else trained(torch.eye(3)), torch.randn(3, 3)


@fault(GRADIENT, "overflows float16")
def test_a_loss_scale_that_is_too_large(fixed):
    def loss(w, x):
        h = (x * w).float()  # culprit
        return h.sum() * (64 if fixed else 2**17)

    return loss, trained([1.0, 2.0], torch.float16), torch.ones(2).half()


@fault(GRADIENT, "backward")
def test_a_custom_backward_that_divides_by_zero(fixed):
    class Length(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.norm(dim=1)

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            return grad[:, None] * x / x.norm(dim=1, keepdim=True).clamp(min=1e-12 * fixed)

    def loss(x):
        return Length.apply(x).sum()  # culprit

    return loss, trained([[0.0, 0.0], [3.0, 4.0]])


@fault(GRADIENT, "The same happens at")
def test_one_line_in_a_loop_is_one_finding(fixed):
    def loss(xs):
        total = 0
        for x in xs:
            total = total + (x.square() + 1e-6 * fixed).sqrt().sum()  # culprit
        return total

    return loss, trained([[0.0, 1.0], [2.0, 0.0], [0.0, 3.0]])


@fault(GRADIENT, "whole row")
def test_padding_in_multi_head_attention(fixed):
    attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def loss(x, padded):
        mixed, _ = attention(x, x, x, key_padding_mask=padded)  # culprit
        return mixed[0].square().mean()

    return loss, torch.randn(2, 3, 4), torch.tensor([[False, False, True], [not fixed, True, True]])


def test_independent_causes_are_each_listed_once():
    def loss(a, b, c):
        first = a.log()
        second = b.exp()
        third = c.sqrt()
        return (first + second + third).sum()

    found = serious(loss, trained([-1.0, 1.0]), trained([100.0, 1.0]), trained([1.0, 0.0]))
    assert [(finding.kind, finding.operation.name, finding.element) for finding in found] == [
        (VALUE, "first", (0,)),
        (VALUE, "second", (0,)),
        (GRADIENT, "third", (1,)),
    ]


@healthy
def test_a_relu_stops_the_infinite_slope_of_a_root():
    return (lambda x: x.relu().sqrt().sum()), trained([-1.0, 4.0, 9.0])


@healthy
def test_nan_labels_that_are_dropped_in_time():
    def loss(w, labels):
        known = ~labels.isnan()
        return (w[known] - labels[known]).square().mean()

    return loss, weights(3), torch.tensor([1.0, NAN, 2.0])


@healthy
def test_masked_logits_as_the_output():
    return (lambda z, banned: z.masked_fill(banned, -INF)), weights(3), torch.arange(3) == 1


@healthy
def test_a_max_that_starts_from_minus_inf():
    def loss(x, padded):
        return x.masked_fill(padded, -INF).amax(1).square().sum()

    return loss, weights(2, 3), torch.tensor([False, False, True])
