"""Training loops as people write them. `HEALTHY` has functions of no arguments. `FAULTY` has those
of one, `fixed`, each with the kind of its fault."""

import copy
import math

import torch
from torch import nn
from torch.nn import functional as F
from torch.optim import SGD, Adam, AdamW, lr_scheduler
from torch.utils.checkpoint import checkpoint

HEALTHY, FAULTY = {}, {}
TRUTH = torch.randn(10, 4, generator=torch.Generator().manual_seed(1))


def healthy(loop):
    HEALTHY[loop.__name__] = loop
    return loop


def faulty(kind):
    return lambda loop: FAULTY.setdefault(loop.__name__, (loop, kind))[0]


def mlp(*middle, inputs=10, outputs=4):
    return nn.Sequential(nn.Linear(inputs, 32), *middle, nn.ReLU(), nn.Linear(32, outputs))


def classes(rows=32):
    x = torch.randn(rows, 10)
    return x, (x @ TRUTH).argmax(1)


def loss_of(model, rows=32):
    x, y = classes(rows)
    return F.cross_entropy(model(x), y)


def squared_error(model, rows=32, scale=1.0):
    x = torch.randn(rows, 10)
    return F.mse_loss(model(x), scale * x @ TRUTH)


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train(model, optimizer, steps=40, loss=loss_of, scheduler=None):
    for _ in range(steps):
        step(optimizer, loss(model))
        if scheduler:
            scheduler.step()
    return model


def fooled(scores, as_real):
    return F.binary_cross_entropy_with_logits(scores, torch.full_like(scores, as_real))


def gan(clears=True, detaches=True, clears_first=False):
    generator, critic = mlp(outputs=10), mlp(outputs=1)
    g, d = Adam(generator.parameters(), 2e-3), Adam(critic.parameters(), 2e-3)
    for _ in range(40):
        if clears:
            d.zero_grad()
        if clears_first:
            g.zero_grad()
        fake = generator(torch.randn(32, 10))
        fooled(critic(torch.randn(32, 10) + 2), 1.0).backward()
        fooled(critic(fake.detach() if detaches else fake), 0.0).backward(retain_graph=True)
        d.step()
        if not clears:
            d.zero_grad()
        if not clears_first:
            g.zero_grad()
        fooled(critic(fake), 1.0).backward()
        g.step()
    return nn.ModuleList([generator, critic])


@healthy
def plain_gan():
    return gan()


@healthy
def gan_that_clears_what_it_does_not_detach():
    return gan(detaches=False)


def wasserstein(penalty):
    generator, critic = mlp(outputs=10), mlp(outputs=1)
    g, d = (torch.optim.RMSprop(x.parameters(), 1e-3) for x in (generator, critic))
    for number in range(60):
        real, fake = torch.randn(32, 10) + 2, generator(torch.randn(32, 10))
        loss = critic(fake).mean() - critic(real).mean()
        if penalty:
            between = torch.lerp(real, fake.detach(), torch.rand(32, 1)).requires_grad_()
            (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
            loss = loss + (slope.norm(dim=1) - 1).square().mean()
        step(d, loss)
        for weight in () if penalty else critic.parameters():
            weight.data.clamp_(-0.1, 0.1)
        if number % 25 == 24:
            step(g, -critic(generator(torch.randn(32, 10))).mean())
    return nn.ModuleList([generator, critic])


@healthy
def wasserstein_with_clamped_weights():
    return wasserstein(penalty=False)


@healthy
def wasserstein_with_a_penalty():
    return wasserstein(penalty=True)


@healthy
def updates_by_hand():
    model = mlp()
    for _ in range(40):
        loss_of(model).backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight.grad.clamp_(-0.05, 0.05)
                weight -= 0.3 * weight.grad
                weight.grad.zero_()
    return model


@healthy
def bare_tensors():
    w, b = torch.zeros(10, 4, requires_grad=True), torch.zeros(4, requires_grad=True)
    for _ in range(40):
        squared_error(lambda x: x @ w + b).backward()
        for x in (w, b):
            x.data = x.data - 0.1 * x.grad
            x.grad = None
    return nn.ParameterList([w, b])


class Signs(torch.optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                weight.add_(weight.grad.sign(), alpha=-group["lr"])
                weight.grad.zero_()


@healthy
def an_optimizer_that_clears_by_itself():
    model = mlp()
    optimizer = Signs(model.parameters(), 3e-3)
    for _ in range(40):
        loss_of(model).backward()
        optimizer.step()
    return model


@healthy
def line_search():
    model, x = mlp(nn.Tanh()), torch.randn(64, 10)
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=4, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := F.mse_loss(model(x), x @ TRUTH)).backward()
        return loss

    for _ in range(12):
        optimizer.step(closure)
    return model


@healthy
def sharpness_aware():
    model = mlp()
    optimizer = SGD(model.parameters(), 0.1)
    for _ in range(35):
        x, y = classes()
        F.cross_entropy(model(x), y).backward()
        with torch.no_grad():
            shifts = [0.05 * w.grad / w.grad.norm() for w in model.parameters()]
            torch._foreach_add_(list(model.parameters()), shifts)
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        with torch.no_grad():
            torch._foreach_sub_(list(model.parameters()), shifts)
        optimizer.step()
        optimizer.zero_grad()
    return model


@healthy
def adversarial_training():
    model = mlp(nn.BatchNorm1d(32))
    optimizer = SGD(model.parameters(), 0.1)
    for _ in range(20):
        x, y = classes()
        model.eval()
        for _ in range(2):
            x = x.detach().requires_grad_()
            F.cross_entropy(model(x), y).backward()
            x = x + 0.01 * x.grad.sign()
        model.train()
        step(optimizer, F.cross_entropy(model(x.detach()), y))
    return model


@healthy
def a_polyak_target_that_is_not_detached():
    online = mlp()
    target, optimizer = copy.deepcopy(online), Adam(online.parameters(), 1e-2)
    for _ in range(40):
        x = torch.randn(32, 10)
        step(optimizer, F.mse_loss(online(x), x @ TRUTH + 0.9 * target(0.5 * x)))
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.data.copy_(0.95 * old.data + 0.05 * new.data)
    return online


@healthy
def policy_gradient():
    policy = mlp()
    optimizer = Adam(policy.parameters(), 2e-2)
    for _ in range(80):
        x, y = classes(16)
        choice = torch.distributions.Categorical(logits=policy(x))
        action = choice.sample()
        reward = (action == y).float() + 0.1 * torch.randn(16)
        step(optimizer, -(choice.log_prob(action) * (reward - reward.mean()) / reward.std()).mean())
    return policy


@healthy
def one_example_at_a_time():
    model = mlp()
    return train(model, SGD(model.parameters(), 0.02), 120, lambda m: squared_error(m, 1))


@healthy
def a_new_task_with_a_larger_loss():
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    train(model, optimizer, 30, squared_error)
    return train(model, optimizer, 30, lambda m: squared_error(m, scale=-10.0))


@healthy
def a_wild_batch_under_adam():
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for number in range(50):
        step(optimizer, squared_error(model, scale=1e3 if number == 30 else 1.0))
    return model


@healthy
def converged_and_then_decayed():
    model, x = nn.Linear(10, 4), torch.randn(64, 10)
    optimizer, y = SGD(model.parameters(), 0.9), x @ TRUTH + torch.randn(64, 4)
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=2)
    for _ in range(130):
        step(optimizer, loss := F.mse_loss(model(x), y))
        scheduler.step(loss.item())
    return model


@healthy
def one_cycle():
    model = mlp(nn.LayerNorm(32))
    optimizer = AdamW(model.parameters())
    return train(model, optimizer, 70, scheduler=lr_scheduler.OneCycleLR(optimizer, 2e-2, 70))


@healthy
def a_long_warm_up():
    model = mlp(nn.LayerNorm(32))
    optimizer = AdamW(model.parameters(), 1e-4)
    scheduler = lr_scheduler.LambdaLR(optimizer, lambda n: n / 1e5)
    return train(model, optimizer, 65, scheduler=scheduler)


@healthy
def restarts():
    model = mlp()
    optimizer = SGD(model.parameters(), 0.1, 0.9)
    scheduler = lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 20)
    return train(model, optimizer, 65, scheduler=scheduler)


@healthy
def a_bias_before_batch_norm_and_a_group_at_rate_zero():
    model = mlp(nn.BatchNorm1d(32), nn.Linear(32, 32))
    groups = [{"params": model[:2].parameters()}, {"params": model[2:].parameters(), "lr": 0.0}]
    return train(model, SGD(groups, 0.05), 65)


@healthy
def batch_norm_frozen_late_and_validation_with_gradients():
    model = mlp(nn.BatchNorm1d(32), nn.Dropout(0.1))
    optimizer = Adam(model.parameters(), 1e-2)
    for epoch in range(4):
        model.train()
        model[1].train(epoch < 2)
        train(model, optimizer, 6)
        model.eval()
        loss_of(model)
        with torch.inference_mode():
            loss_of(model)
    return model


@healthy
def eval_mode_that_changes_nothing():
    model = mlp(nn.LayerNorm(32), nn.Dropout(0.0))
    optimizer = Adam(model.parameters(), 1e-2)
    return train(train(model, optimizer, 5).eval(), optimizer, 8)


@healthy
def heads_that_take_turns():
    model = nn.ModuleList([mlp(outputs=16), nn.Linear(16, 4), nn.Linear(16, 4)])
    optimizer = Adam(model.parameters(), 1e-2)
    for number in range(40):
        step(optimizer, loss_of(nn.Sequential(model[0], model[1 + number // 15 % 2])))
    return model


@healthy
def a_trunk_and_two_heads_with_an_optimizer_each():
    trunk, left, right = mlp(outputs=16), nn.Linear(16, 4), nn.Linear(16, 4)
    optimizers = [Adam(part.parameters(), 1e-2) for part in (left, right, trunk)]
    for _ in range(15):
        optimizers[2].zero_grad()
        step(optimizers[0], loss_of(lambda x: left(trunk(x))))
        step(optimizers[1], squared_error(lambda x: right(trunk(x))))
        optimizers[2].step()
    return trunk


@healthy
def two_optimizers_at_their_own_pace():
    model = nn.Sequential(nn.Embedding(50, 8, sparse=True), nn.Linear(8, 7))
    slow, fast = torch.optim.SparseAdam(model[0].parameters()), Adam(model[1].parameters(), 1e-2)
    for number in range(40):
        tokens = torch.randint(50, (32,))
        step(fast, F.cross_entropy(model(tokens), tokens % 7))
        if number % 4 == 3:
            slow.step()
            slow.zero_grad()
    return model


@healthy
def a_loop_that_skips_bad_batches_itself():
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for number in range(30):
        optimizer.zero_grad(set_to_none=False)
        (loss_of(model) * (math.nan if number % 7 == 3 else 1)).backward()
        if nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
            optimizer.step()
    return model


@healthy
def the_norm_is_only_logged():
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for _ in range(10):
        step(optimizer, loss_of(model))
        nn.utils.clip_grad_norm_(model.parameters(), math.inf)
    return model


@healthy
def scaled_gradients_that_are_clipped_at_their_scale():
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = AdamW(model.parameters(), 1e-2, fused=True)
    for _ in range(12):
        for _ in range(2):
            scaler.scale(loss_of(model)).backward()
        for weight in model.parameters():
            weight.grad /= 2
        nn.utils.clip_grad_norm_(model.parameters(), 0.1 * scaler.get_scale())
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    return model


@healthy
def master_weights():
    model = mlp(nn.LayerNorm(32)).bfloat16()
    masters = [weight.detach().float().requires_grad_() for weight in model.parameters()]
    optimizer = Adam(masters, 1e-4)
    for _ in range(35):
        model.zero_grad()
        loss_of(lambda x: model(x.bfloat16()).float()).backward()
        for master, weight in zip(masters, model.parameters(), strict=True):
            master.grad = weight.grad.float()
        optimizer.step()
        for master, weight in zip(masters, model.parameters(), strict=True):
            weight.data.copy_(master)
    return model


@healthy
def gradients_that_are_assigned():
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for _ in range(12):
        grads = torch.autograd.grad(loss_of(model), list(model.parameters()))
        for weight, grad in zip(model.parameters(), grads, strict=True):
            weight.grad = grad
        optimizer.step()
    return model


@healthy
def truncated_backpropagation():
    model = nn.ModuleList([nn.GRUCell(10, 16), nn.Linear(16, 4)])
    optimizer, state = Adam(model.parameters(), 1e-2), torch.zeros(8, 16)
    for _ in range(12):
        state, losses = state.detach(), torch.zeros(3)
        for place in range(3):
            x, y = classes(8)
            state = model[0](x, state)
            losses[place] += F.cross_entropy(model[1](state), y)
        step(optimizer, losses.mean())
    return model


@healthy
def checkpoints_and_an_average():
    model = mlp(nn.Dropout(0.1), nn.utils.spectral_norm(nn.Linear(32, 32)))
    optimizer, average = Adam(model.parameters(), 1e-2), torch.optim.swa_utils.AveragedModel(model)
    for number in range(12):
        x, y = classes()
        hidden = checkpoint(model[1:], model[0](x), use_reentrant=number % 2 == 0)
        step(optimizer, F.cross_entropy(hidden, y))
        average.update_parameters(model)
    return model


@healthy
def several_models_in_turn():
    for rate, scale in ((0.05, 1.0), (1e-3, 30.0)):
        model = mlp()
        train(model, Adam(model.parameters(), rate), 25, lambda m, s=scale: squared_error(m, 32, s))
    return model


@faulty("stale-gradient")
def a_critic_that_keeps_the_generators_gradients(fixed):
    return gan(clears=fixed)


@faulty("stale-gradient")
def a_generator_that_keeps_the_critics_gradients(fixed):
    return gan(detaches=fixed, clears_first=True)


@faulty("stale-gradient")
def cleared_between_backward_and_step(fixed):
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for _ in range(8):
        loss_of(model).backward()
        for act in (optimizer.step, optimizer.zero_grad)[:: 1 if fixed else -1]:
            act()
    return model


@faulty("stale-gradient")
def cleared_at_every_micro_batch(fixed):
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    for number in range(24):
        if not fixed or number % 4 == 0:
            optimizer.zero_grad(set_to_none=False)
        loss_of(model).backward()
        if number % 4 == 3:
            optimizer.step()
    return model


@faulty("stale-gradient")
def never_cleared_by_hand(fixed):
    model = mlp()
    for _ in range(8):
        loss_of(model).backward()
        for weight in model.parameters():
            weight.data.add_(weight.grad, alpha=-0.1)
            weight.grad.mul_(0) if fixed else None
    return model


@faulty("stale-gradient")
def one_of_two_optimizers_is_not_cleared(fixed):
    model = mlp()
    first, second = Adam(model[0].parameters()), Adam(model[2].parameters())
    for _ in range(8):
        step(first, loss_of(model))
        second.step()
        second.zero_grad() if fixed else None
    return model


@faulty("not-optimized")
def a_temperature_outside_the_optimizer(fixed):
    model, temperature = mlp(), nn.Parameter(torch.ones(()))
    optimizer = Adam([*model.parameters(), *[temperature] * fixed], 1e-2)
    return train(model, optimizer, 8, lambda m: loss_of(lambda x: m(x) * temperature))


@faulty("not-optimized")
def an_optimizer_of_the_model_before_it_was_copied(fixed):
    model = mlp()
    copied = copy.deepcopy(model)
    return train(copied, Adam((copied if fixed else model).parameters()), 8)


@faulty("not-optimized")
def no_step(fixed):
    model = mlp()
    optimizer = Adam(model.parameters())
    for _ in range(8):
        optimizer.zero_grad()
        loss_of(model).backward()
        optimizer.step() if fixed else None
    return model


def clip_by_hand(model, limit):
    grads = [weight.grad for weight in model.parameters() if weight.grad is not None]
    norm = math.hypot(*(float(grad.norm()) for grad in grads))
    for grad in grads if norm > limit else ():
        grad *= limit / norm


@faulty("clipping")
def clipped_by_hand_after_the_step(fixed):
    model = mlp()
    optimizer = SGD(model.parameters(), 0.02)
    for _ in range(8):
        model.zero_grad()
        squared_error(model).backward()
        for act in (lambda: clip_by_hand(model, 1.0), optimizer.step)[:: 1 if fixed else -1]:
            act()
    return model


@faulty("clipping")
def clipped_before_backward(fixed):
    model = mlp()
    optimizer = SGD(model.parameters(), 0.02)
    for _ in range(8):
        optimizer.zero_grad()
        acts = (
            squared_error(model).backward,
            lambda: nn.utils.clip_grad_norm_(model.parameters(), 1),
        )
        for act in acts[:: 1 if fixed else -1]:
            act()
        optimizer.step()
    return model


@faulty("clipping")
def clamped_by_hand_while_scaled(fixed):
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = SGD(model.parameters(), 0.1)
    for _ in range(8):
        optimizer.zero_grad()
        scaler.scale(loss_of(model)).backward()
        scaler.unscale_(optimizer) if fixed else None
        for weight in model.parameters():
            weight.grad = weight.grad.clamp(-1, 1)
        scaler.step(optimizer)
        scaler.update()
    return model


@faulty("update-lost")
def a_rate_that_is_far_too_low(fixed):
    model = mlp()
    return train(model, Adam(model.parameters(), 1e-3 if fixed else 1e-8))


@faulty("update-lost")
def a_parameter_that_is_huge_beside_its_steps(fixed):
    model, unit = mlp(), 1.0 if fixed else 1e6
    gain = nn.Parameter(torch.tensor(unit))
    optimizer = Adam([*model.parameters(), gain], 1e-3)
    return train(model, optimizer, 35, lambda m: squared_error(lambda x: m(x) + 3 * gain / unit))


@faulty("learning-rate")
def adam_at_a_rate_of_one(fixed):
    model = mlp(nn.ReLU(), nn.Linear(32, 32))
    return train(model, Adam(model.parameters(), 1e-2 if fixed else 1.0), 20)


@faulty("learning-rate")
def a_linear_model_that_slowly_diverges(fixed):
    model, x = nn.Linear(10, 4, bias=False), torch.linalg.qr(torch.randn(40, 10)).Q * 40**0.5
    optimizer = SGD(model.parameters(), 1.0 if fixed else 4.2)
    return train(model, optimizer, 30, lambda m: F.mse_loss(m(x), x @ TRUTH))


@faulty("learning-rate")
def one_step_to_infinity(fixed):
    model = mlp(nn.Linear(32, 32))
    return train(model, SGD(model.parameters(), 1e-2 if fixed else 1e9), 8, squared_error)


@faulty("learning-rate")
def a_warm_up_that_is_never_stepped(fixed):
    model = mlp()
    optimizer = Adam(model.parameters(), 1e-2)
    scheduler = lr_scheduler.LambdaLR(optimizer, lambda n: min(n / 10, 1))
    return train(model, optimizer, 30, scheduler=scheduler if fixed else None)


@faulty("learning-rate")
def a_schedule_that_is_too_short(fixed):
    model = mlp()
    optimizer = Adam(model.parameters(), 3e-3)
    scheduler = lr_scheduler.LambdaLR(optimizer, lambda n: max(1 - n / (50 if fixed else 8), 0))
    return train(model, optimizer, 50, scheduler=scheduler)


@faulty("non-finite-update")
def adagrad_by_hand_without_an_epsilon(fixed):
    model = nn.Sequential(nn.Embedding(900, 8), nn.Linear(8, 7))
    sums = [torch.full_like(weight, 1e-10 * fixed) for weight in model.parameters()]
    for _ in range(6):
        tokens = torch.randint(900, (32,))
        model.zero_grad()
        F.cross_entropy(model(tokens), tokens % 7).backward()
        for weight, total in zip(model.parameters(), sums, strict=True):
            weight.data -= 0.1 * weight.grad / total.add_(weight.grad.square()).sqrt()
    return model


@faulty("wrong-mode")
def an_encoder_left_in_eval_mode(fixed):
    model = nn.Sequential(mlp(nn.Dropout(0.2), outputs=16), nn.Linear(16, 4))
    optimizer = Adam(model.parameters(), 1e-2)
    train(model, optimizer, 5)
    model[0].train(fixed)
    return train(model, optimizer, 6)
