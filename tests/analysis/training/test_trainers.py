"""Real runs of other people's trainers."""

import lightning
import pytest
import torch
import transformers
from accelerate import Accelerator
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from tests.support import loops
from tests.support.watching import assert_quiet_and_unchanged, faults_of, watched


def hugging_face(folder, bad=None):
    config = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        attention_dropout=0.1,
    )
    model, texts = transformers.LlamaForCausalLM(config), torch.randint(1, 50, (32, 7))
    data = [{"input_ids": x, "labels": x, "weight": float(i != bad)} for i, x in enumerate(texts)]

    class Trainer(transformers.Trainer):
        def compute_loss(self, model, inputs, **others):
            output = model(inputs["input_ids"], labels=inputs["labels"])
            size = (output.logits.square().mean((1, 2)) * inputs["weight"]).sqrt()  # culprit
            return output.loss + 0.1 * size.mean()

    arguments = transformers.TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        warmup_steps=1,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        save_strategy="no",
        use_cpu=True,
        disable_tqdm=True,
    )
    Trainer(model, arguments, train_dataset=data).train()
    return model


def rows(bad):
    x, y = loops.classes(32)
    return DataLoader(list(zip(x, y, [float(i != bad) for i in range(32)], strict=True)), 4)


def weighted_loss(model, x, y, weight):
    scores = model(x)
    size = (scores.square().mean(1) * weight).sqrt()  # culprit
    return F.cross_entropy(scores, y) + 0.1 * size.mean()


class Classifier(lightning.LightningModule):
    def __init__(self, forgets=False):
        super().__init__()
        self.body, self.head = loops.mlp(nn.Dropout(0.1), outputs=8), nn.Linear(8, 4)
        self.forgets = forgets

    def forward(self, x):
        return self.head(self.body(x).tanh())

    def training_step(self, batch):
        self.log("loss", loss := weighted_loss(self, *batch))
        return loss

    def validation_step(self, batch):
        self(batch[0])

    def configure_optimizers(self):
        return torch.optim.Adam((self.body if self.forgets else self).parameters(), 1e-2)


def with_lightning(folder, bad=None, forgets=False):
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=1,
        accumulate_grad_batches=2,
        gradient_clip_val=0.5,
        default_root_dir=folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model := Classifier(forgets), rows(bad), rows(None))
    return model


def with_accelerate(folder, bad=None):
    accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=2), loops.mlp()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    model, optimizer, loader = accelerator.prepare(model, optimizer, rows(bad))
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(weighted_loss(model, *batch))
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
    return model


@pytest.mark.parametrize("train", [hugging_face, with_lightning, with_accelerate])
def test_a_healthy_run_and_one_with_a_nan(train, tmp_path):
    watch = assert_quiet_and_unchanged(lambda: train(tmp_path))
    assert watch.steps == 4 and list(watch.kept) == [0]
    error = watched(lambda: train(tmp_path, bad=21))[0].error
    finding = error.report.findings[0]
    assert (error.step, finding.example) == (2, 1) and "pass 2 of 2" in str(error)
    assert finding.source.text.endswith("# culprit") and "all are finite" in str(error)


def test_a_fault_under_a_trainer_has_the_users_line(tmp_path):
    (finding,) = faults_of(watched(lambda: with_lightning(tmp_path, forgets=True))[0])
    assert finding.kind == "not-optimized" and "head.weight" in finding.message
    assert finding.source.text.startswith("trainer.fit(")
