"""A distillation term gets probabilities where it wants their logs: it is negative, and not
least where the student matches."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "loss-input"


def build():
    torch.manual_seed(0)

    def segmenter():
        return nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 5, 1),
        )

    class Distil(nn.Module):
        def __init__(self):
            super().__init__()
            self.student, self.teacher = segmenter(), segmenter().requires_grad_(False)

        def forward(self, images, labels):
            logits = self.student(images)
            wanted = F.softmax(self.teacher(images), dim=1)
            given = F.softmax(logits, dim=1)  # culprit
            soft = F.kl_div(given, wanted, reduction="none").sum(dim=1).mean()  # culprit
            hard = F.cross_entropy(logits, labels)
            return hard + soft

    return Distil(), (torch.randn(4, 3, 6, 6), torch.randint(0, 5, (4, 6, 6)))


def build_fixed():
    torch.manual_seed(0)

    def segmenter():
        return nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 5, 1),
        )

    class Distil(nn.Module):
        def __init__(self):
            super().__init__()
            self.student, self.teacher = segmenter(), segmenter().requires_grad_(False)

        def forward(self, images, labels):
            logits = self.student(images)
            wanted = F.softmax(self.teacher(images), dim=1)
            given = F.log_softmax(logits, dim=1)
            soft = F.kl_div(given, wanted, reduction="none").sum(dim=1).mean()
            hard = F.cross_entropy(logits, labels)
            return hard + soft

    return Distil(), (torch.randn(4, 3, 6, 6), torch.randint(0, 5, (4, 6, 6)))
