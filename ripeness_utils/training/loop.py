"""The one training loop, for every study and head, and for the locator."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from ..cores import use_free_cores
from ..errors import WorkbookError
from ..files import locked
from .checkpoint import TrainingState
from .job import Job, Lessons, code_version
from .precision import computing_in, training_precision
from .schedule import is_over, learning_rate

Progress = Callable[[float, str], None]  # the share that is done, and a few words on it


def train(run: Job, device: str = "cpu", progress: Progress = lambda done, text: None) -> None:
    """Bring a run to its end: from nothing, from its last whole epoch, or by leaving it alone."""
    code_version()
    if first := run.first:
        train(first, device, lambda done, text: progress(done, f"{first.name}: {text}"))
    checkpoint = run.folder / "checkpoint.safetensors"
    with locked(run.folder / ".training.lock", f"training {run.name}"):
        if not run.trained:
            lessons, state = run.lessons(device), _start(run, device)
            state.restore(checkpoint)
            while not is_over(run.recipe, _errors(run, state)):
                _epoch(run, lessons, state, device, progress)
                state.save_if_due(checkpoint)
            history, kept = pd.DataFrame(state.history), _kept(run, state)
            precision = str(training_precision(run.recipe, state.network, device))
            facts = {"kept_epoch": kept, "device": device, "precision": precision}
            run.save_model(state.best_weights, history, **facts)
        checkpoint.unlink(missing_ok=True)
        if not run.finished:
            progress(1, "going through the photos")
            run.save_predictions(device)
    progress(1, f"kept epoch {run.record()['kept_epoch']} of {len(run.history())}")


def kept_epoch(history: list[dict[str, float]], criterion: str = "val_mae") -> int:
    """The epoch that is lowest on validation, and the later one on a tie."""
    return int(min(reversed(history), key=lambda row: row[criterion])["epoch"])


def _errors(run: Job, state: TrainingState) -> list[float]:
    return [row[run.criterion] for row in state.history]


def _kept(run: Job, state: TrainingState) -> int:
    last = run.recipe.keep == "last"
    return len(state.history) if last else kept_epoch(state.history, run.criterion)


def _start(run: Job, device: str) -> TrainingState:
    recipe = run.recipe
    torch.manual_seed(run.seed)
    network = run.untrained().to(device)
    new = [p for name, p in network.named_parameters() if not name.startswith("backbone.")]
    groups = [{"params": network.backbone.parameters()}, {"params": new}]
    optimiser: torch.optim.Optimizer
    if recipe.optimiser == "adamw":
        optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    else:  # fused SGD would leave its momentum unset if a loss scaler skips the first step
        optimiser = torch.optim.SGD(groups, momentum=0.9, weight_decay=recipe.weight_decay)
    scaled = training_precision(recipe, network, device) == torch.float16
    return TrainingState(network, optimiser, torch.amp.GradScaler(enabled=scaled))


def _epoch(
    run: Job, lessons: Lessons, state: TrainingState, device: str, progress: Progress
) -> None:
    recipe, network, optimiser, scaler = run.recipe, state.network, state.optimiser, state.scaler
    started, epoch = time.perf_counter(), len(state.history)
    precision = training_precision(recipe, network, device)
    errors, status = _errors(run, state), f"epoch {epoch + 1} of {recipe.epochs}"
    if errors:
        status += f", validation error {errors[-1]:.3f}"

    # An epoch's chance hangs on seed and epoch alone, so a resumed run draws the same batches.
    batch_seed, dropout_seed = np.random.SeedSequence([run.seed, epoch]).generate_state(2).tolist()
    torch.manual_seed(dropout_seed)

    network.train()
    total_loss = torch.zeros((), device=device)
    for step, batch in enumerate(lessons.batches(torch.Generator().manual_seed(batch_seed))):
        done = (epoch + step / lessons.steps) / recipe.epochs
        progress(done, status)
        use_free_cores()
        rate = learning_rate(recipe, done, errors)
        for group, factor in zip(optimiser.param_groups, (1, recipe.head_rate_factor), strict=True):
            group["lr"] = rate * factor
        with computing_in(precision, device):
            loss = network.loss(*batch)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        total_loss += loss.detach()

    row = {"epoch": epoch + 1, "train_loss": total_loss.item() / lessons.steps}
    row |= lessons.validate(network.eval())
    if not np.isfinite(row[run.criterion]):
        raise WorkbookError(f"{run.name} diverged in epoch {epoch + 1}. Lower learning_rate.")
    state.history.append(row | {"seconds": round(time.perf_counter() - started, 2)})
    if _kept(run, state) == epoch + 1:
        state.best_weights = {key: value.clone() for key, value in network.state_dict().items()}
