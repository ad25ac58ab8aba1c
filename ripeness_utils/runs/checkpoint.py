"""A training state in one safetensors file, so that an interrupted run can go on."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..common.weights import save_weights
from ..train import TrainingState

LARGE, PAUSE = 15_000_000, 300  # parameters, and seconds between the saves of so many


@dataclass
class Checkpoint:
    state: TrainingState
    file: Path
    saved_at: float = field(default_factory=time.monotonic)

    def save_if_due(self) -> None:
        """A VGG's state is two gigabytes, which can take longer to write than an epoch to train."""
        state = self.state
        large = sum(p.numel() for p in state.network.parameters()) > LARGE
        if large and time.monotonic() - self.saved_at < PAUSE:
            return
        self.saved_at = time.monotonic()
        groups = {"now": state.network.state_dict(), "best": state.best_weights}
        groups |= {
            f"adam {name}": state.optimiser.state[p] for name, p in state.network.named_parameters()
        }
        tensors = {
            f"{group}/{key}": tensor
            for group, members in groups.items()
            for key, tensor in members.items()
        }
        notes = {
            "history": json.dumps(state.history),
            "scaler": json.dumps(state.scaler.state_dict()),
        }
        save_weights(tensors, self.file, notes)

    def restore(self) -> None:
        """Without a whole checkpoint the state stays as it is, and training starts afresh."""
        state = self.state
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.file, "pt") as stored:
                notes = stored.metadata()
                for name in stored.keys():  # noqa: SIM118 (not a dict)
                    group, _, key = name.partition("/")
                    groups.setdefault(group, {})[key] = stored.get_tensor(name).clone()
        except (OSError, SafetensorError):
            return
        state.network.load_state_dict(groups["now"])
        state.best_weights, state.history = groups["best"], json.loads(notes["history"])
        if scaling := json.loads(notes["scaler"]):
            state.scaler.load_state_dict(scaling)
        for name, p in state.network.named_parameters():
            # The fused optimiser walks raw memory, so moments need their parameter's layout.
            state.optimiser.state[p] = {
                key: saved.to(p.device) if key == "step" else torch.empty_like(p).copy_(saved)
                for key, saved in groups.get(f"adam {name}", {}).items()
            }
