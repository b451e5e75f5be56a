"""Evaluate a PyTorch model per batch and per epoch.

The logits go in as they are: in bfloat16, and while they still need gradients.
"""

import torch

import steelyard as sy

CLASSES, FEATURES, BATCH, EPOCHS = 4, 12, 100, 3
METRICS = ["accuracy", "f1_macro", "log_loss"]

torch.manual_seed(0)
centres = 0.6 * torch.randn(CLASSES, FEATURES)


def batches(rows):
    labels = torch.randint(CLASSES, (rows,))
    features = centres[labels] + torch.randn(rows, FEATURES)
    return list(zip(features.split(BATCH), labels.split(BATCH), strict=True))


training_batches, held_out_batches = batches(400), batches(1050)
model = torch.nn.Sequential(
    torch.nn.Linear(FEATURES, 32), torch.nn.ReLU(), torch.nn.Linear(32, CLASSES)
)
optimiser = torch.optim.SGD(model.parameters(), lr=0.3)


def logits_of(features):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return model(features)


for epoch in range(1, EPOCHS + 1):
    # A new evaluator for each epoch leaves no reset to misplace.
    training = sy.Evaluator(METRICS, logits=True)
    for number, (features, labels) in enumerate(training_batches, 1):
        logits = logits_of(features)
        loss = torch.nn.functional.cross_entropy(logits.float(), labels)
        batch = training.step(labels, y_score=logits)  # this batch alone
        print(
            f"  batch {number}: accuracy {batch['accuracy']:.2f}, "
            f"log_loss {batch['log_loss']:.4f}, PyTorch's loss {loss.item():.4f}"
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    held_out = sy.Evaluator(METRICS, logits=True, confidence=0.95)
    with torch.no_grad():
        for features, labels in held_out_batches:
            held_out.update(labels, y_score=logits_of(features))  # faster than step

    # to_floats gives the flat dict that an experiment tracker logs.
    for name, evaluator in (("training", training), ("held out", held_out)):
        values = evaluator.compute().to_floats()
        print(f"epoch {epoch}, {name}:", ", ".join(f"{k} {v:.4f}" for k, v in values.items()))

print(f"\n{held_out.compute()}")
