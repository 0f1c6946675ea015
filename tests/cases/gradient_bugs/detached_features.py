"""A feature-matching loss cannot train the generator: backward says the loss does not
require a gradient."""

import torch

KIND = "disconnected"


def build():
    torch.manual_seed(0)

    class Matcher(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.generator = torch.nn.Linear(3, 6)
            self.extractor = torch.nn.Linear(6, 4).requires_grad_(False)

        def features(self, sample):
            hidden = torch.tanh(self.extractor(sample))
            return hidden.detach()  # culprit

        def forward(self, noise, real):
            made = self.features(self.generator(noise))
            wanted = self.features(real)
            return (made - wanted).pow(2).mean()

    return Matcher(), (torch.randn(5, 3), torch.randn(5, 6))


def build_fixed():
    torch.manual_seed(0)

    class Matcher(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.generator = torch.nn.Linear(3, 6)
            self.extractor = torch.nn.Linear(6, 4).requires_grad_(False)

        def features(self, sample):
            hidden = torch.tanh(self.extractor(sample))
            return hidden

        def forward(self, noise, real):
            made = self.features(self.generator(noise))
            wanted = self.features(real)
            return (made - wanted).pow(2).mean()

    return Matcher(), (torch.randn(5, 3), torch.randn(5, 6))
