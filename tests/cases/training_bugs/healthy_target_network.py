"""Nothing is wrong: a target network is outside the optimiser, and the loss jumps each time that
it is refreshed."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def train(fixed=False, steps=200):
    torch.manual_seed(0)

    def draw():
        state, action = torch.randn(32, 4), torch.randint(0, 2, (32, 1))
        return (
            state,
            action,
            1 + state[:, :1] * (2 * action - 1),
            0.8 * state + 0.6 * torch.randn(32, 4),
        )

    online = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2))
    model = nn.ModuleDict({"online": online, "target": copy.deepcopy(online)})
    optimizer = torch.optim.Adam(online.parameters(), 1e-2)

    def loss_fn(state, action, reward, after):
        with torch.no_grad():
            wanted = reward + 0.8 * model["target"](after).amax(dim=1, keepdim=True)
        return F.smooth_l1_loss(online(state).gather(1, action), wanted)

    yield model, optimizer
    for step in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        if step % 25 == 24:
            model["target"].load_state_dict(online.state_dict())
        yield loss.item()
