"""Two channels are silent for the whole batch, so a whitening layer meets equal eigenvalues:
finite loss, NaN gradients."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    class Whiten(nn.Module):
        def forward(self, h):
            centred = h - h.mean(dim=0)
            covariance = centred.T @ centred / len(h) + 1e-3 * torch.eye(h.shape[1])
            values, vectors = torch.linalg.eigh(covariance)  # culprit
            return centred @ (vectors * values.rsqrt()) @ vectors.T

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Linear(10, 12), nn.GELU(), nn.Linear(12, 6))
            self.register_buffer("kept", torch.tensor([1.0, 1, 1, 1, 0, 0]))
            self.whiten = Whiten()
            self.head = nn.Sequential(nn.Linear(6, 12), nn.GELU(), nn.Linear(12, 3))

        def forward(self, x, labels):
            h = self.stem(x) * self.kept
            return F.cross_entropy(self.head(self.whiten(h)), labels)

    return Network(), (torch.randn(32, 10), torch.randint(0, 3, (32,)))


def build_fixed():
    torch.manual_seed(0)

    class Whiten(nn.Module):
        def forward(self, h):
            centred = h - h.mean(dim=0)
            covariance = centred.T @ centred / len(h) + 1e-3 * torch.eye(h.shape[1])
            lower = torch.linalg.cholesky(covariance)
            return torch.linalg.solve_triangular(lower, centred.T, upper=False).T

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Linear(10, 12), nn.GELU(), nn.Linear(12, 6))
            self.register_buffer("kept", torch.tensor([1.0, 1, 1, 1, 0, 0]))
            self.whiten = Whiten()
            self.head = nn.Sequential(nn.Linear(6, 12), nn.GELU(), nn.Linear(12, 3))

        def forward(self, x, labels):
            h = self.stem(x) * self.kept
            return F.cross_entropy(self.head(self.whiten(h)), labels)

    return Network(), (torch.randn(32, 10), torch.randint(0, 3, (32,)))
