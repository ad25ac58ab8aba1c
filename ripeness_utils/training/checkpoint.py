"""All that training needs to go on after an epoch, in one safetensors file."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..models.network import Trunk, save_weights

LARGE, PAUSE = 15_000_000, 300  # parameters, and seconds between the saves of so many


@dataclass
class TrainingState:
    network: Trunk
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    saved_at: float = field(default_factory=time.monotonic)

    def save_if_due(self, file: Path) -> None:
        """A VGG's state is two gigabytes, which can take longer to write than an epoch to train."""
        large = sum(p.numel() for p in self.network.parameters()) > LARGE
        if large and time.monotonic() - self.saved_at < PAUSE:
            return
        self.saved_at = time.monotonic()
        parts = {"now": self.network.state_dict(), "best": self.best_weights}
        parts |= {
            f"adam {name}": self.optimiser.state[p] for name, p in self.network.named_parameters()
        }
        tensors = {
            f"{part}/{key}": tensor
            for part, members in parts.items()
            for key, tensor in members.items()
        }
        notes = {
            "history": json.dumps(self.history),
            "scaler": json.dumps(self.scaler.state_dict()),
        }
        save_weights(tensors, file, notes)

    def restore(self, file: Path) -> None:
        """Without a whole checkpoint the state stays as it is, and training starts afresh."""
        parts: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(file, "pt") as stored:
                notes = stored.metadata()
                for name in stored.keys():  # noqa: SIM118 (not a dict)
                    part, _, key = name.partition("/")
                    parts.setdefault(part, {})[key] = stored.get_tensor(name).clone()
        except (OSError, SafetensorError):
            return
        self.network.load_state_dict(parts["now"])
        self.best_weights, self.history = parts["best"], json.loads(notes["history"])
        if scaling := json.loads(notes["scaler"]):
            self.scaler.load_state_dict(scaling)
        for name, p in self.network.named_parameters():
            # The fused optimiser walks raw memory, so moments need their parameter's layout.
            self.optimiser.state[p] = {
                key: saved.to(p.device) if key == "step" else torch.empty_like(p).copy_(saved)
                for key, saved in parts.get(f"adam {name}", {}).items()
            }
