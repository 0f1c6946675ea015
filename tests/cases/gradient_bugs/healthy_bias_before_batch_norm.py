"""Nothing is wrong: batch norm takes out the biases before it, and each residual branch's last
scale starts at 0."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.branch = nn.Sequential(
                nn.Conv2d(8, 8, 3, padding=1),
                nn.BatchNorm2d(8),
                nn.ReLU(inplace=True),
                nn.Conv2d(8, 8, 3, padding=1),
                nn.BatchNorm2d(8),
            )
            nn.init.zeros_(self.branch[-1].weight)

        def forward(self, x):
            out = self.branch(x)
            out += x
            return F.relu(out, inplace=True)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(
                nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)
            )
            self.blocks = nn.Sequential(Block(), Block())
            self.head = nn.Linear(8, 4)

        def forward(self, images, labels):
            return F.cross_entropy(
                self.head(self.blocks(self.stem(images)).mean(dim=(2, 3))), labels
            )

    return Network(), (torch.randn(8, 3, 6, 6), torch.randint(0, 4, (8,)))
