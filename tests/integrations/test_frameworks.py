"""Real runs of tiny models under torch.distributed, Lightning and the Transformers trainer."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from pytest import approx
from seqeval.metrics import f1_score
from sklearn import metrics as sk

from steelyard.integrations.transformers import compute_metrics

pytestmark = pytest.mark.filterwarnings("ignore")
TAGS = ["O", "B-PER", "I-PER", "B-LOC"]


@pytest.mark.parametrize("processes", [1, 2])
def test_lightning_logs_checkpoints_on_a_metric_and_resumes(tmp_path, processes):
    script = Path(__file__).with_name("lightning_run.py")
    done = subprocess.run(
        [sys.executable, script, tmp_path, str(processes)],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "found.json").read_text())
    truth, predicted = found["truth"], found["predicted"]
    assert found["epoch"] == 3 and found["best"] > 0
    assert found["logged"]["val/accuracy"] == approx(sk.accuracy_score(truth, predicted))
    assert found["logged"]["val/f1_macro"] == approx(sk.f1_score(truth, predicted, average="macro"))
    assert found["one rank has rows"] == {"accuracy": 0.75}


def evaluate(tmp_path, kind, labels, function, by_batch):
    torch.manual_seed(0)
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 20}
    model = kind(kind.config_class(**size, num_labels=4, initializer_range=1.0)).eval()
    tokens = torch.randint(1, 20, (21, 6))
    labels = tokens if labels is None else labels
    arguments = transformers.TrainingArguments(
        tmp_path,
        per_device_eval_batch_size=4,
        batch_eval_metrics=by_batch,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    rows = [
        {"input_ids": each, "labels": label} for each, label in zip(tokens, labels, strict=True)
    ]
    trainer = transformers.Trainer(model, arguments, compute_metrics=function)
    trainer.evaluate(rows[:5])
    with torch.no_grad():
        return trainer.evaluate(rows), model(tokens, labels=labels)


@pytest.mark.parametrize("by_batch", [False, True])
def test_the_trainer_on_sequences(tmp_path, by_batch):
    labels, kind = torch.arange(21) % 4, transformers.BertForSequenceClassification
    found, output = evaluate(
        tmp_path, kind, labels, compute_metrics(["f1_macro", "log_loss"]), by_batch
    )
    assert found["eval_f1_macro"] == approx(
        sk.f1_score(labels, output.logits.argmax(-1), average="macro")
    )
    assert found["eval_log_loss"] == approx(output.loss.item(), rel=1e-5)


@pytest.mark.parametrize("by_batch", [False, True])
def test_the_trainer_on_tokens(tmp_path, by_batch):
    labels = torch.tensor(np.random.default_rng(0).choice([-100, 0, 1, 2, 3], (21, 6)))
    function = compute_metrics(["entity_f1", "accuracy"], tag_names=dict(enumerate(TAGS)))
    found, output = evaluate(
        tmp_path, transformers.BertForTokenClassification, labels, function, by_batch
    )
    predicted, kept = output.logits.argmax(-1), labels != -100
    sides = (
        [[TAGS[tag] for tag in row[at]] for row, at in zip(side, kept, strict=True)]
        for side in (labels, predicted)
    )
    assert 0 < found["eval_entity_f1"] == approx(f1_score(*sides))
    assert found["eval_accuracy"] == approx(sk.accuracy_score(labels[kept], predicted[kept]))


@pytest.mark.parametrize("by_batch", [False, True])
def test_the_trainer_on_a_causal_language_model(tmp_path, by_batch):
    function = compute_metrics("perplexity", shift=True)
    found, output = evaluate(tmp_path, transformers.GPT2LMHeadModel, None, function, by_batch)
    assert found["eval_perplexity"] == approx(output.loss.exp().item(), rel=1e-4)
