"""The one training loop, for every study and head."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .common.cores import use_free_cores
from .common.errors import WorkbookError
from .network import ImageModel
from .recipe import TrainingSettings

Progress = Callable[[float, str], None]  # the share that is done, and a few words on it


class TrainingData(NamedTuple):
    steps: int  # per epoch
    batches: Callable[[torch.Generator], Iterator[tuple[Tensor, ...]]]  # for the network's loss
    validate: Callable[[Any], dict[str, float]]
    criterion: str = "val_loss"  # the one of its figures that picks the epoch; lower is better


@dataclass
class TrainingState:
    """All that it takes to go on after an epoch."""

    network: ImageModel
    optimiser: torch.optim.Optimizer
    precision: torch.dtype
    scaler: torch.amp.GradScaler  # float16 needs its loss scaled up; otherwise this does nothing
    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def start(network: ImageModel, recipe: TrainingSettings, device: str) -> TrainingState:
    network.to(device)
    new = [p for name, p in network.named_parameters() if not name.startswith("backbone.")]
    groups = [{"params": network.backbone.parameters()}, {"params": new}]
    optimiser: torch.optim.Optimizer
    if recipe.optimiser == "adamw":
        optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    else:  # fused SGD would leave its momentum unset if the scaler skips the first step
        optimiser = torch.optim.SGD(groups, momentum=0.9, weight_decay=recipe.weight_decay)
    precision = training_precision(recipe, network, device)
    scaler = torch.amp.GradScaler(enabled=precision == torch.float16)
    return TrainingState(network, optimiser, precision, scaler)


def train_step(state: TrainingState, images: Tensor, *targets: Tensor) -> Tensor:
    """Learn from one batch, and return its loss."""
    half = state.precision != torch.float32
    with torch.autocast(images.device.type, state.precision) if half else nullcontext():
        loss = state.network.loss(images, *targets)
    state.optimiser.zero_grad()
    state.scaler.scale(loss).backward()
    state.scaler.step(state.optimiser)
    state.scaler.update()
    return loss.detach()


def fit(
    state: TrainingState,
    data: TrainingData,
    recipe: TrainingSettings,
    seed: int,
    progress: Progress,
    after_epoch: Callable[[], None],
) -> None:
    """Train until the recipe says to stop. A state that has a history goes on from there."""
    while not is_over(recipe, errors := [row[data.criterion] for row in state.history]):
        started, epoch = time.perf_counter(), len(errors)
        status = f"epoch {epoch + 1} of {recipe.epochs}"
        if errors:
            status += f", validation error {errors[-1]:.3f}"

        # These depend on seed and epoch alone, so that a resumed run draws the same batches.
        batch_seed, torch_seed = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
        torch.manual_seed(torch_seed)

        state.network.train()
        total_loss = torch.zeros(())
        for step, batch in enumerate(data.batches(torch.Generator().manual_seed(batch_seed))):
            done = (epoch + step / data.steps) / recipe.epochs
            progress(done, status)
            use_free_cores()
            rate = learning_rate(recipe, done, errors)
            backbone, head = state.optimiser.param_groups
            backbone["lr"], head["lr"] = rate, rate * recipe.head_rate_factor
            total_loss = total_loss + train_step(state, *batch)

        row = {"epoch": epoch + 1, "train_loss": total_loss.item() / data.steps}
        row |= data.validate(state.network.eval())
        if not np.isfinite(row[data.criterion]):
            raise WorkbookError(f"Training diverged in epoch {epoch + 1}. Lower learning_rate.")
        state.history.append(row | {"seconds": round(time.perf_counter() - started, 2)})
        if kept_epoch(recipe, state.history, data.criterion) == epoch + 1:
            state.best_weights = {
                k: value.clone() for k, value in state.network.state_dict().items()
            }
        after_epoch()


def kept_epoch(recipe: TrainingSettings, history: list[dict[str, float]], criterion: str) -> int:
    """The last epoch, or the one that is lowest on validation (the later one on a tie)."""
    if recipe.keep == "last":
        return len(history)
    return int(min(reversed(history), key=lambda row: row[criterion])["epoch"])


def learning_rate(recipe: TrainingSettings, done: float, errors: list[float]) -> float:
    """`done` is the share of all steps, and `errors` are the validation errors of past epochs."""
    rate = recipe.learning_rate
    if recipe.schedule == "cosine":
        rate = rate * (1 + math.cos(math.pi * done)) / 2
    elif recipe.schedule == "steps":
        rate *= recipe.decay ** (len(errors) // recipe.decay_epochs)
    elif recipe.schedule == "plateau":
        waits = (_stalled(errors[: k + 1]) for k in range(len(errors)))
        rate *= recipe.decay ** sum(wait % recipe.decay_epochs == 0 for wait in waits if wait)
    return rate * (done / recipe.warmup) if done < recipe.warmup else rate


def is_over(recipe: TrainingSettings, errors: list[float]) -> bool:
    return len(errors) >= recipe.epochs or _stalled(errors) >= (recipe.patience or math.inf)


def _stalled(errors: list[float]) -> int:
    """The epochs since the lowest error was first reached."""
    return len(errors) - 1 - errors.index(min(errors)) if errors else 0


def training_precision(recipe: TrainingSettings, network: ImageModel, device: str) -> torch.dtype:
    """Half precision where that is faster. The weights themselves always stay in float32."""
    # A CPU's grouped convolutions, as in a MobileNet, are slower in half precision.
    grouped = any(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in network.modules())
    if not (recipe.half_precision and network.takes_half_precision) or (
        grouped and device == "cpu"
    ):
        return torch.float32
    if device.startswith("cuda"):
        # Older cards such as the T4 claim bfloat16, but emulate it slowly.
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    abilities: dict = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch has none
    return torch.bfloat16 if device == "cpu" and abilities.get("avx512_bf16") else torch.float32
