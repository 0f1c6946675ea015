"""Nothing is wrong: a sharp, centred teacher follows the student by averaging and gets no
gradient."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Tower(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(10, 24), nn.GELU(), nn.Linear(24, 8))
            self.prototypes = nn.Parameter(torch.randn(16, 8))

        def forward(self, x):
            return F.normalize(self.body(x), dim=-1) @ F.normalize(self.prototypes, dim=-1).T

    class SelfDistil(nn.Module):
        def __init__(self):
            super().__init__()
            self.student = Tower()
            self.teacher = copy.deepcopy(self.student)
            self.register_buffer("centre", torch.zeros(16))

        def forward(self, first, second):
            with torch.no_grad():
                for slow, fast in zip(
                    self.teacher.parameters(), self.student.parameters(), strict=False
                ):
                    slow.lerp_(fast, 0.004)
                scores = self.teacher(torch.cat([second, first]))
                wanted = ((scores - self.centre) / 0.04).softmax(dim=-1)
                self.centre.lerp_(scores.mean(dim=0), 0.1)
            found = (self.student(torch.cat([first, second])) / 0.1).log_softmax(dim=-1)
            return -(wanted * found).sum(dim=-1).mean()

    x = torch.randn(8, 10)
    return SelfDistil(), (x + 0.3 * torch.randn(8, 10), x + 0.3 * torch.randn(8, 10))
