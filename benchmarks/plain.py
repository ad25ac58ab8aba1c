"""The baseline: the course recipe as a torchvision tutorial would write it.

It shares only the manifest with the workbook. As a script, it grades: `plain.py WEIGHTS PHOTO...`.
"""

import sys
import time
from collections.abc import Iterator

import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import models
from torchvision import transforms as T

GRADES = 4
FINISH = [T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
RESIZE = T.Compose([T.Resize((112, 112)), *FINISH])
AUGMENT = T.Compose(
    [
        T.RandomResizedCrop(112, scale=(0.6, 1)),
        T.RandomHorizontalFlip(),
        T.RandomVerticalFlip(),
        T.RandomRotation(20, fill=255),
        T.ColorJitter(brightness=0.25, contrast=0.25),
        *FINISH,
    ]
)

Rows = list[tuple[str, str, int]]  # path, box and grade


class Photos(Dataset):
    def __init__(self, rows: Rows, transform: T.Compose) -> None:
        self.rows, self.transform = rows, transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, box, y = self.rows[index]
        photo = Image.open(path).convert("RGB")
        if box:
            photo = ImageOps.exif_transpose(photo)
            edges = zip(box.split(), photo.size * 2, strict=True)
            photo = photo.crop([float(share) * side for share, side in edges])
        return self.transform(photo), y


def resnet(*, pretrained: bool = False) -> torch.nn.Module:
    model = models.resnet18()
    if pretrained:
        import timm  # for torchvision's own weights, from where the workbook gets them

        model.load_state_dict(timm.create_model("resnet18.tv_in1k", pretrained=True).state_dict())
    model.fc = torch.nn.Linear(512, GRADES)
    return model


def train(rows: Rows, val: Rows, epochs: int, device: str) -> Iterator[tuple[float, float]]:
    """Cross-entropy with seed 42. Gives each epoch's seconds and validation MAE."""
    torch.manual_seed(42)
    model, y = resnet(pretrained=True).to(device), torch.tensor([row[2] for row in rows])
    sampler = WeightedRandomSampler(1 / y.bincount()[y], len(rows))
    loader = DataLoader(Photos(rows, AUGMENT), 32, sampler=sampler)
    backbone = [p for name, p in model.named_parameters() if not name.startswith("fc.")]
    groups = [{"params": backbone}, {"params": model.fc.parameters(), "lr": 3e-3}]
    optimiser = torch.optim.AdamW(groups, lr=3e-4, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * len(loader))
    for _ in range(epochs):
        started = time.perf_counter()
        model.train()
        for images, y in loader:
            loss = torch.nn.functional.cross_entropy(model(images.to(device)), y.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            batches = DataLoader(Photos(val, RESIZE), 32)
            errors = [model(images.to(device)).argmax(1).cpu() - y for images, y in batches]
        yield time.perf_counter() - started, torch.cat(errors).abs().float().mean().item()


@torch.no_grad()
def grade(model: torch.nn.Module, path: str) -> int:
    return model(RESIZE(Image.open(path).convert("RGB"))[None]).argmax().item()


if __name__ == "__main__":
    loaded = resnet().eval()
    loaded.load_state_dict(torch.load(sys.argv[1]))
    for photo in sys.argv[2:]:
        print(photo, grade(loaded, photo))
