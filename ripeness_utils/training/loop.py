"""The one training loop, for every study and head."""

import math
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from .. import scale
from ..errors import WorkbookError
from ..files import locked
from ..models.network import Network
from .batches import epoch_batches, steps_per_epoch
from .checkpoint import TrainingState
from .runs import Run, code_version

Progress = Callable[[float, str], None]  # the share that is done, and a few words on it


def train(run: Run, device: str = "cpu", progress: Progress = lambda done, text: None) -> None:
    """Bring a run to its end: from nothing, from its last whole epoch, or by leaving it alone."""
    code_version()
    checkpoint = run.folder / "checkpoint.safetensors"
    with locked(run.folder / ".training.lock", f"training {run.name}"):
        if not run.trained:
            state = _start(run, device)
            state.restore(checkpoint)
            while len(state.history) < run.recipe.epochs:
                _epoch(run, state, device, progress)
                state.save(checkpoint)
            history, kept = pd.DataFrame(state.history), kept_epoch(state.history)
            run.save_model(state.best_weights, history, kept_epoch=kept, device=device)
        checkpoint.unlink(missing_ok=True)
        if not run.finished:
            progress(1, "grading the held-out photos")
            run.save_predictions(device)
    progress(1, f"kept epoch {run.record()['kept_epoch']} of {run.recipe.epochs}")


def kept_epoch(history: list[dict[str, float]]) -> int:
    """The epoch with the lowest validation MAE, and the later one on a tie."""
    return int(min(reversed(history), key=lambda row: row["val_mae"])["epoch"])


def _start(run: Run, device: str) -> TrainingState:
    recipe = run.recipe
    torch.manual_seed(run.seed)
    network = Network(recipe, run.head, len(run.data.grades), pretrained=recipe.pretrained)
    network.to(device)
    groups = [{"params": part.parameters()} for part in (network.backbone, network.head)]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    scaler = torch.amp.GradScaler(enabled=_half_precision(device) == torch.float16)
    return TrainingState(network, optimiser, scaler)


def _half_precision(device: str) -> torch.dtype | None:
    if not device.startswith("cuda"):
        return None
    # Older cards such as the T4 claim bfloat16, but emulate it slowly.
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def _epoch(run: Run, state: TrainingState, device: str, progress: Progress) -> None:
    recipe, network, optimiser, scaler = run.recipe, state.network, state.optimiser, state.scaler
    started, epoch, half = time.perf_counter(), len(state.history), _half_precision(device)
    rows, val = run.data.split("train"), run.data.split("val")
    pixels = torch.from_numpy(run.data.pixels(rows)).to(device)
    y = torch.tensor(rows["y"].to_numpy(), device=device)
    steps = steps_per_epoch(len(y), recipe)
    status = f"epoch {epoch + 1} of {recipe.epochs}"
    if state.history:
        status += f", validation MAE {state.history[-1]['val_mae']:.3f}"

    # An epoch's chance hangs on seed and epoch alone, so a resumed run draws the same batches.
    batch_seed, dropout_seed = np.random.SeedSequence([run.seed, epoch]).generate_state(2).tolist()
    torch.manual_seed(dropout_seed)
    batches = epoch_batches(pixels, y, recipe, torch.Generator().manual_seed(batch_seed))

    network.train()
    total_loss = torch.zeros((), device=device)
    for step, (images, grades) in enumerate(batches):
        done = (epoch + step / steps) / recipe.epochs
        progress(done, status)
        rate = recipe.learning_rate * (1 + math.cos(math.pi * done)) / 2
        for group, factor in zip(optimiser.param_groups, (1, recipe.head_rate_factor), strict=True):
            group["lr"] = rate * factor
        with torch.autocast("cuda", half, enabled=half is not None):
            loss = network.head.loss(network(images), grades)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        total_loss += loss.detach()

    probabilities, _ = network.predict(run.data.pixels(val))
    if not np.isfinite(probabilities).all():
        raise WorkbookError(f"{run.name} diverged in epoch {epoch + 1}. Lower learning_rate.")
    errors = scale.DECODERS[network.head.decoder](probabilities) - val["y"].to_numpy()
    state.history.append(
        {
            "epoch": epoch + 1,
            "train_loss": total_loss.item() / steps,
            "val_mae": float(np.abs(errors).mean()),
            "val_accuracy": float((errors == 0).mean()),
            "seconds": round(time.perf_counter() - started, 2),
        }
    )
    if kept_epoch(state.history) == epoch + 1:
        state.best_weights = {key: value.clone() for key, value in network.state_dict().items()}
