"""Evaluate on every rank of torch.distributed, and get the result of all their rows.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed.py
"""

import csv
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import steelyard as sy


def predictions() -> TensorDataset:
    with open(Path(__file__).parent / "data" / "cancer.csv") as file:
        rows = list(csv.DictReader(file))
    return TensorDataset(
        torch.tensor([row["diagnosis"] == "malignant" for row in rows]),
        torch.tensor([float(row["logistic"]) for row in rows], dtype=torch.float64),
    )


def evaluate(dataset: TensorDataset) -> sy.Result:
    evaluator = sy.Evaluator(["accuracy", "roc_auc"], confidence=0.95)
    # The sampler repeats rows until every rank has as many, and deals them out in turn. So a row
    # is a repeat if its place in the whole order lies past the end. A weight of zero keeps it out.
    place, ranks = dist.get_rank(), dist.get_world_size()
    for y_true, y_score in DataLoader(dataset, 64, sampler=DistributedSampler(dataset)):
        places = place + ranks * torch.arange(len(y_true))
        place += ranks * len(y_true)
        evaluator.update(y_true, y_score=y_score, sample_weight=places < len(dataset))
    return evaluator.compute(all_ranks=True)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    result = evaluate(predictions())
    if dist.get_rank() == 0:
        print(result)
    dist.destroy_process_group()
