"""Bringing a job to its end: from nothing, from its last whole epoch, or by leaving it alone."""

import torch

from ..common.files import locked
from ..train import Progress, fit, kept_epoch, start
from .checkpoint import Checkpoint
from .job import Job


def train(job: Job, device: str = "cpu", progress: Progress = lambda done, text: None) -> None:
    job.reread_code()
    if first := job.first:
        train(first, device, lambda done, text: progress(done, f"{first.name}: {text}"))
    file = job.folder / "checkpoint.safetensors"
    with locked(job.folder / ".training.lock", f"training {job.name}"):
        if not job.trained:
            data = job.training_data(device)
            torch.manual_seed(job.seed)
            state = start(job.untrained(), job.recipe, device)
            checkpoint = Checkpoint(state, file)
            checkpoint.restore()
            fit(state, data, job.recipe, job.seed, progress, checkpoint.save_if_due)
            job.save_model(state, kept_epoch(job.recipe, state.history, data.criterion), device)
        file.unlink(missing_ok=True)
        if not job.finished:
            progress(1, "going through the photos")
            job.save_predictions(device)
    progress(1, f"kept epoch {job.record()['kept_epoch']} of {len(job.history())}")
