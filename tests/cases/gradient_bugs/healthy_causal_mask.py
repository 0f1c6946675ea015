"""Nothing is wrong: a causal mask puts -inf in the scores, and the key bias has no effect
by design."""

import torch

KIND = None


def build():
    torch.manual_seed(0)

    class Attention(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.query = torch.nn.Linear(4, 4)
            self.key = torch.nn.Linear(4, 4)
            self.value = torch.nn.Linear(4, 4)

        def forward(self, tokens, wanted):
            scores = self.query(tokens) @ self.key(tokens).T / 2.0
            future = torch.ones(5, 5, dtype=torch.bool).triu(1)
            scores = scores.masked_fill(future, float("-inf"))
            mixed = torch.softmax(scores, dim=-1) @ self.value(tokens)
            return (mixed - wanted).pow(2).mean()

    return Attention(), (torch.randn(5, 4), torch.randn(5, 4))
