"""Train, resume and validate, then write what was logged. Each process runs this script."""

import json
import os
import subprocess
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

from steelyard.integrations.torch import Metrics

# An odd size, so that the sampler repeats a row when there are two processes.
SIZE = 41


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 3)
        self.metrics = Metrics(
            ["accuracy", "f1_macro"], logits=True, prefix="val/", dataset_size=SIZE, on_device=True
        )

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self.layer(batch[0]), batch[1])

    def validation_step(self, batch):
        self.metrics.update(batch[1], y_score=self.layer(batch[0]))

    def on_validation_epoch_end(self):
        self.log_dict(self.metrics.compute())
        self.metrics.reset()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main(folder, processes):
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    torch.manual_seed(0)
    x = torch.randn(SIZE, 3)
    y = (x + torch.randn(SIZE, 3)).argmax(1)
    loader, resumed = DataLoader(TensorDataset(x, y), batch_size=8), None
    if processes > 1:
        # Through a file, the ranks meet with no port open.
        torch.distributed.init_process_group(
            "gloo",
            (folder / "meeting").as_uri(),
            rank=int(os.environ["LOCAL_RANK"]),
            world_size=processes,
        )
    for epochs in (2, 3):
        model, best = (
            Model(),
            ModelCheckpoint(folder, monitor="val/accuracy", mode="max", save_last=True),
        )
        trainer = lightning.Trainer(
            accelerator="cpu",
            devices=processes,
            strategy="ddp" if processes > 1 else "auto",
            max_epochs=epochs,
            callbacks=[best],
            logger=False,
            enable_progress_bar=False,
        )
        trainer.fit(model, loader, loader, ckpt_path=resumed)
        resumed = best.last_model_path
    lonely = Metrics("accuracy")
    if trainer.global_rank == processes - 1:
        lonely.update(torch.tensor([0, 1, 1, 1]), torch.tensor([1, 1, 1, 1]))
    found = {
        "one rank has rows": lonely.compute(),
        "logged": {name: each.item() for name, each in trainer.callback_metrics.items()},
        "best": best.best_model_score.item(),
        "epoch": trainer.current_epoch,
        "truth": y.tolist(),
        "predicted": model.layer(x).argmax(1).tolist(),
    }
    if trainer.is_global_zero:
        (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    place, count = Path(sys.argv[1]), int(sys.argv[2])
    if count > 1 and "LOCAL_RANK" not in os.environ:
        ranks = [
            subprocess.Popen(
                [sys.executable, *sys.argv], env=os.environ | {"LOCAL_RANK": str(rank)}
            )
            for rank in range(count)
        ]
        sys.exit(max(abs(each.wait()) for each in ranks))
    main(place, count)
