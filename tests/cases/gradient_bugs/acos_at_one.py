"""An angle loss blows up once a prediction is perfect, although the cosine is clamped to
[-1, 1]."""

import torch

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    def fn(predicted, wanted):
        direction = torch.nn.functional.normalize(predicted, dim=1)
        cosine = (direction * wanted).sum(dim=1)
        cosine = cosine.clamp(-1.0, 1.0)
        angle = torch.acos(cosine)  # culprit
        return angle.mean()

    predicted = torch.randn(3, 3)
    predicted[1] = torch.tensor([0.0, 2.0, 0.0])
    return fn, (predicted.requires_grad_(), torch.eye(3))


def build_fixed():
    torch.manual_seed(0)

    def fn(predicted, wanted):
        direction = torch.nn.functional.normalize(predicted, dim=1)
        cosine = (direction * wanted).sum(dim=1)
        cosine = cosine.clamp(-1.0 + 1e-6, 1.0 - 1e-6)
        angle = torch.acos(cosine)
        return angle.mean()

    predicted = torch.randn(3, 3)
    predicted[1] = torch.tensor([0.0, 2.0, 0.0])
    return fn, (predicted.requires_grad_(), torch.eye(3))
