"""These are healthy. The freshly initialised ones have their published depth, but are narrow."""

import pytest
import torch
import transformers

import graphlab as gl
from tests.support.faults import serious

pytestmark = pytest.mark.slow
TEXT = {"vocab_size": 100, "hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 12}
MODELS = {
    "GPT2LMHeadModel": TEXT,
    "BertForMaskedLM": TEXT | {"intermediate_size": 64},
    "BertModel": TEXT | {"intermediate_size": 64},
    "LlamaForCausalLM": TEXT | {"intermediate_size": 64},
    "BartForConditionalGeneration": TEXT | {"decoder_layers": 2, "decoder_attention_heads": 4},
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


PRETRAINED = {
    "openai-community/gpt2": "GPT2LMHeadModel",
    "google-bert/bert-base-uncased": "BertForMaskedLM",
    "google-t5/t5-small": "T5ForConditionalGeneration",
    "google/vit-base-patch16-224": "ViTForImageClassification",
    "microsoft/resnet-50": "ResNetForImageClassification",
    "openai/whisper-tiny": "WhisperForConditionalGeneration",
}
SENTENCES = [
    "The quick brown fox jumps over the lazy dog near the river bank today.",
    "In the beginning there was nothing at all, and then it exploded into many stars.",
]


def batch_for(name):
    if "Image" in PRETRAINED[name]:
        blurs = torch.nn.functional.interpolate(torch.randn(2, 3, 14, 14), 224, mode="bilinear")
        return {"pixel_values": blurs, "labels": torch.tensor([1, 2])}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = torch.tensor([tokenizer(text).input_ids[:14] for text in SENTENCES])
    if "whisper" in name:
        return {"input_features": 0.3 * torch.randn(2, 80, 3000), "labels": ids}
    if "bert" in name:
        masked = torch.arange(14) % 3 == 2
        hidden = ids.masked_fill(masked, tokenizer.mask_token_id)
        return {"input_ids": hidden, "labels": ids.masked_fill(~masked, -100)}
    return {"input_ids": ids, "labels": ids.flip(0)[:, :9].contiguous() if "t5" in name else ids}


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrained(name):
    torch.manual_seed(0)
    model = getattr(transformers, PRETRAINED[name]).from_pretrained(name).train()
    with gl.torch_options(check=False):
        report = gl.diagnose(model, **batch_for(name))
    assert "exploding" in report.checked and all(x.severity == "note" for x in report.findings), (
        report
    )
