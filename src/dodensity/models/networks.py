"""What the PyTorch models share: devices, seeds and the training loop."""

import copy
from collections.abc import Callable, Iterator
from threading import Lock

import numpy as np
import torch

from dodensity.arrays import Array, Rng, chunks
from dodensity.errors import InputError
from dodensity.learners import TrainingSet

_lock = Lock()  # torch's seed is global, and folds run in threads


def choose_device(name: str | None) -> torch.device:
    """The named device, or else a GPU if there is one."""
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device={name!r} is not available. Pass 'cpu', or None.") from error


def tensor(values: Array, device: torch.device | None = None) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


def seeded[Network: torch.nn.Module](build: Callable[[], Network], rng: Rng) -> Network:
    """A network whose starting weights come from `rng`. The user's torch seed is left alone."""
    with _lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**31)))
        return build()


def batches(n_rows: int, size: int, rng: Rng) -> Iterator[torch.Tensor]:
    """Endless batches of row numbers. Each pass shuffles the rows into about equal batches."""
    while True:
        yield from map(
            torch.from_numpy, np.array_split(rng.permutation(n_rows), -(-n_rows // size))
        )


def train_with_early_stopping(
    network: torch.nn.Module,
    losses: Callable[[torch.Tensor], torch.Tensor],
    sample: TrainingSet,
    optimiser: torch.optim.Optimizer,
    max_steps: int,
    rng: Rng,
) -> None:
    """Keeps the parameters that did best on a held-out fifth of the units. `losses` takes rows."""
    is_held = sample.split(5, rng) == 0
    held, training = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    training = training if len(training) else held
    weights = tensor(sample.weights / sample.weights.mean(), next(network.parameters()).device)

    def total(rows: torch.Tensor) -> torch.Tensor:
        return losses(rows) @ weights[rows]

    size = int(np.clip(len(training) // 20, 128, 1024))
    every = max(5, len(training) // size // 2)
    best, best_state, n_without_gain = np.inf, copy.deepcopy(network.state_dict()), 0
    for step, batch in zip(
        range(1, max_steps + 1), batches(len(training), size, rng), strict=False
    ):
        optimiser.zero_grad()
        (total(torch.from_numpy(training)[batch]) / len(batch)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        if step % every:
            continue
        with torch.no_grad():
            loss = sum(total(torch.from_numpy(held[part])).item() for part in chunks(len(held)))
        n_without_gain += 1
        if loss < best:
            best, best_state, n_without_gain = loss, copy.deepcopy(network.state_dict()), 0
        if n_without_gain == 20:
            break
    network.load_state_dict(best_state)
