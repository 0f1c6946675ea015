"""Against PyTorch's gradient of each part alone."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import graphlab as gl


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(9, 4), nn.BatchNorm1d(5)
        self.gru, self.head = nn.GRU(4, 6, batch_first=True), nn.Linear(6, 3)

    def scores(self, tokens):
        return self.head(self.gru(self.norm(self.embed(tokens)))[0])

    def forward(self, tokens, tags):
        scores = self.scores(tokens)
        tagging = F.cross_entropy(scores.flatten(0, 1), tags.flatten())
        decay = self.head.weight.square().sum()
        return tagging + 0.1 * decay


def expected(parts, parameters):
    flat = [
        torch.autograd.grad(x, parameters, retain_graph=True, materialize_grads=True) for x in parts
    ]
    grads = torch.stack([torch.cat([g.ravel() for g in each]) for each in flat])
    norms, whole = grads.norm(dim=1), grads.sum(0)
    cosines = [
        F.cosine_similarity(grads, other, eps=1e-20) for other in (whole[None], whole - grads)
    ]
    return torch.stack([norms, norms / norms.sum(), *cosines], 1).detach()


@pytest.mark.parametrize("at", [None, "head", "head/linear", "head.weight"])
@pytest.mark.parametrize("by", ["term", "example", "token"])
def test_each_part(by, at):
    torch.manual_seed(0)
    model, tokens, tags = Tagger(), torch.randint(9, (3, 5)), torch.randint(3, (3, 5))
    tags[1, 3:] = -100
    each = F.cross_entropy(model.scores(tokens).transpose(1, 2), tags, reduction="none") / 13
    parts = {"term": [each.sum()], "example": each.sum(1), "token": each[tags >= 0]}[by]
    chosen = {None: [*model.parameters()], "head.weight": [model.head.weight]}
    wanted = expected(
        [*parts, 0.1 * model.head.weight.square().sum()], chosen.get(at, [*model.head.parameters()])
    )
    rows = gl.breakdown(model, tokens, tags, by=by, at=at)
    np.testing.assert_allclose([row[1:] for row in rows], wanted, atol=2e-4)
    first = {"term": "tagging", "example": "example 0", "token": f"position 0 (id {tokens[0, 0]})"}
    assert rows[0].name.endswith(first[by]) and rows[0].name in str(rows)
    assert (rows[-1].name == "the rest") == (by != "term")


def test_a_numpy_function_a_limit_and_bad_input(backend):
    def loss(w, x, y):
        return np.square(x @ w - y).mean()

    w, x, y = np.ones(2), np.arange(10.0).reshape(5, 2), np.zeros(5)
    debugger = gl.Debugger(gl.trace(loss, w, x, y), backend=backend)
    grads = 0.4 * (x @ w)[:, None] * x
    rows = gl.breakdown(debugger, by="example", limit=2)
    assert [row.name for row in rows] == ["example 3", "example 4", "the rest"]
    wanted = np.linalg.norm([grads[3], grads[4], grads[:3].sum(0)], axis=1)
    np.testing.assert_allclose([row.norm for row in rows], wanted)
    for said, settings in {
        "'example'": {"by": "examples"},
        "no node, or layer": {"at": "head"},
        "limit": {"limit": 0},
    }.items():
        with pytest.raises(gl.GraphlabError, match=said):
            gl.breakdown(debugger, **settings)
    with pytest.raises(gl.GraphError, match="No input has a first axis"):
        gl.breakdown(np.sin, 1.0, by="example")


def test_no_share_is_claimed_beside_an_infinite_part():
    def loss(w):
        square = np.square(w).sum()
        root = np.sqrt(w).sum()
        return square + root

    rows = gl.breakdown(loss, np.array([0.0, 1]))
    assert [row.norm for row in rows] == [2, np.inf]
    assert np.isnan([(row.share, row.cosine, row.cosine_to_rest) for row in rows]).all()
