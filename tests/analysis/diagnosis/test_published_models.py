"""Freshly initialised, these are healthy. They have their published depth, but are narrow."""

import pytest
import torch
import transformers

from tests.support.faults import serious

pytestmark = pytest.mark.slow
TEXT = {"vocab_size": 100, "hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 12}
MODELS = {
    "GPT2LMHeadModel": TEXT,
    "BertForMaskedLM": TEXT | {"intermediate_size": 64},
    "BertModel": TEXT | {"intermediate_size": 64},
    "LlamaForCausalLM": TEXT | {"intermediate_size": 64},
    "ViTForImageClassification": TEXT | {"intermediate_size": 64, "image_size": 32},
    "ResNetForImageClassification": {"embedding_size": 16, "hidden_sizes": [32, 64, 64, 128]},
}


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_no_warning(name, training):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**MODELS[name])).train(training)
    if "Image" in name:
        x, labels = torch.randn(2, 3, 32, 32), torch.tensor([0, 1])
        assert serious(lambda x, labels: model(x, labels=labels).loss, x, labels) == []
    elif name == "BertModel":
        assert serious(lambda x: model(x)[0].square().mean(), torch.randint(100, (2, 8))) == []
    else:
        assert serious(lambda x: model(x, labels=x).loss, torch.randint(100, (2, 8))) == []
