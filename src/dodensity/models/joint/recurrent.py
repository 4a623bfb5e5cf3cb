"""The network of `CNNLSTM`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dodensity.arrays import Array, Rng
from dodensity.learners import TrainingSet
from dodensity.models.joint.scores import Gaussians
from dodensity.models.networks import choose_device, seeded, tensor, train_with_early_stopping
from dodensity.models.scaling import Scaling
from dodensity.models.torch_settings import own_settings

_FILTERS, _MEMORY, _DENSE = 16, 64, 32


class Network(nn.Module):
    def __init__(self, layout: Array, n_columns: int, components: int, n_outcomes: int) -> None:
        super().__init__()
        self.layout = layout.tolist()
        self.static = np.setdiff1d(np.arange(n_columns), layout).tolist()
        self.sizes = (components, n_outcomes)
        # A convolution of width 1 is one linear map applied at each step.
        self.filters = nn.Linear(layout.shape[1] + len(self.static), _FILTERS)
        self.memory = nn.LSTM(_FILTERS, _MEMORY, batch_first=True)
        self.dense = nn.Linear(_MEMORY + len(self.static), _DENSE)
        self.head = nn.Linear(_DENSE, components * (1 + n_outcomes + n_outcomes**2))
        with torch.no_grad():
            self.head.weight /= 10
            # Components start apart, or they would all learn the same thing.
            self.head.bias.zero_().view(components, -1)[:, 1 : 1 + n_outcomes].normal_(0, 0.5)

    def forward(self, X: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log shares, means, and the lower triangular matrices that whiten the errors."""
        components, n_outcomes = self.sizes
        static = X[:, self.static]
        steps = torch.stack([torch.cat([X[:, step], static], 1) for step in self.layout], 1)
        last = self.memory(self.filters(steps).relu())[0][:, -1]
        outputs = self.head(self.dense(torch.cat([last, static], 1)).relu())
        logits, means, raw = outputs.view(len(X), components, -1).split(
            [1, n_outcomes, n_outcomes**2], 2
        )
        raw = raw.unflatten(2, (n_outcomes, n_outcomes))
        diagonal = raw.diagonal(0, 2, 3).clamp(-4, 6).exp()
        return logits[..., 0].log_softmax(1), means, raw.tril(-1) + diagonal.diag_embed()


@own_settings()
def fit_recurrent(
    sample: TrainingSet,
    scores: Array,
    layout: Array,
    rng: Rng,
    *,
    components: int,
    learning_rate: float,
    max_steps: int,
    device_name: str | None,
) -> Recurrent:
    scaling = _shared_over_steps(Scaling.of(sample.X), sample.X, layout)
    device = choose_device(device_name)
    X, Y = tensor(scaling(sample.X), device), tensor(scores, device)
    network = seeded(lambda: Network(layout, X.shape[1], components, Y.shape[1]), rng).to(device)

    def losses(rows: Tensor) -> Tensor:
        log_shares, means, whiten = network(X[rows])
        whitened = (whiten * (Y[rows, None] - means)[:, :, None]).sum(3)
        logs = log_shares + whiten.diagonal(0, 2, 3).log().sum(2) - (whitened**2).sum(2) / 2
        return -logs.logsumexp(1)

    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.1, fused=True)
    train_with_early_stopping(network, losses, sample, optimiser, max_steps, rng)
    return Recurrent(scaling, network.cpu().requires_grad_(False))


def _shared_over_steps(scaling: Scaling, X: Array, layout: Array) -> Scaling:
    """A variable keeps one scale at every step, so that its rises and falls survive."""
    centres, scales = scaling.centres.copy(), scaling.scales.copy()
    for columns in layout.T:
        pooled = Scaling.of(X[:, columns].reshape(-1, 1))
        centres[columns], scales[columns] = pooled.centres, pooled.scales
    return Scaling(centres, scales)


@dataclass(frozen=True)
class Recurrent:
    scaling: Scaling
    network: Network

    def at(self, X: Array) -> Gaussians:
        with own_settings():
            outputs = self.network(tensor(self.scaling(X)))
        log_shares, means, whiten = (output.numpy().astype(float) for output in outputs)
        log_shares -= np.log(np.exp(log_shares).sum(1, keepdims=True))  # exact in double precision
        return Gaussians(log_shares, means, np.linalg.inv(whiten))
