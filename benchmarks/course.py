"""Train the course recipe twice: with the workbook's loop, and as a torchvision tutorial would.

The plain version shares only the manifest with the workbook, so it checks accuracy as well as
speed. Run it with nothing else running:

    python benchmarks/course.py --head coral --seed 42 --epochs 8
"""

import tempfile
import time

import numpy as np
import pandas as pd
import timm
import torch
import typer
from coral_pytorch.dataset import levels_from_labelbatch
from coral_pytorch.layers import CoralLayer
from coral_pytorch.losses import coral_loss
from PIL import Image
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import transforms as T

from ripeness_utils.training.loop import train
from ripeness_utils.workbook.book import Workbook, open_workbook

TESTS = ["seen", "unseen"]
FINISH = [T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
AUGMENT = [
    T.RandomResizedCrop(112, scale=(0.6, 1)),
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(),
    T.RandomRotation(20, fill=255),
    T.ColorJitter(brightness=0.25, contrast=0.25),
]


class Photos(Dataset):
    def __init__(self, rows: pd.DataFrame, steps: list) -> None:
        self.rows, self.transform = rows[["path", "y"]].to_numpy(), T.Compose(steps + FINISH)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, y = self.rows[index]
        return self.transform(Image.open(path).convert("RGB")), y


def plain(book: Workbook) -> dict[str, float]:
    [run], device = book.runs, book.device
    coral, rows = run.head == "coral", book.data.split("train")
    torch.manual_seed(run.seed)
    backbone = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0)
    head = CoralLayer(512, 4) if coral else torch.nn.Linear(512, 4)
    if coral:
        head.coral_bias.data = torch.tensor([4.0, 0.0, -4.0])  # where the workbook starts
    model = torch.nn.Sequential(backbone, head).to(device)
    weights = 1 / rows.groupby("y")["y"].transform("size").to_numpy()
    loader = DataLoader(
        Photos(rows, AUGMENT), 32, sampler=WeightedRandomSampler(weights, len(rows))
    )
    groups = [{"params": backbone.parameters()}, {"params": head.parameters(), "lr": 3e-3}]
    optimiser = torch.optim.AdamW(groups, lr=3e-4, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimiser, run.recipe.epochs * len(loader)
    )

    @torch.no_grad()
    def mae(split: str) -> float:
        model.eval()
        errors = []
        for images, y in DataLoader(Photos(book.data.split(split), [T.Resize((112, 112))]), 32):
            logits = model(images.to(device)).cpu()
            errors += (((logits > 0).sum(1) if coral else logits.argmax(1)) - y).abs().tolist()
        return float(np.mean(errors))

    started, lowest = time.perf_counter(), np.inf
    for _ in range(run.recipe.epochs):
        model.train()
        for images, y in loader:
            logits = model(images.to(device))
            if coral:
                loss = coral_loss(logits, levels_from_labelbatch(y, 4).to(device))
            else:
                loss = torch.nn.functional.cross_entropy(logits, y.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        if (error := mae("val")) <= lowest:
            lowest, best = error, {key: value.clone() for key, value in model.state_dict().items()}
    seconds = time.perf_counter() - started
    model.load_state_dict(best)
    return {"seconds": seconds} | {f"{split} MAE": mae(split) for split in TESTS}


def workbook(book: Workbook) -> dict[str, float]:
    [run] = book.runs
    train(run, book.device)
    mae = book.results().metrics().set_index("test_set")["mae"]
    return {"seconds": run.history()["seconds"].sum()} | {
        f"{split} MAE": mae[split] for split in TESTS
    }


def main(head: str = "coral", seed: int = 42, epochs: int = 8) -> None:
    with tempfile.TemporaryDirectory() as out:
        book = open_workbook(
            study="course", heads=head, seeds=seed, overrides={"epochs": epochs}, out=out
        )
        table = pd.DataFrame({way.__name__: way(book) for way in (plain, workbook)}).T
        table["photos/s"] = epochs * len(book.data.split("train")) / table["seconds"]
    table["speed-up"] = table.loc["plain", "seconds"] / table["seconds"]
    print(table.round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
