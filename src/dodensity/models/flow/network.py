"""The flow's network, and the laws that it gives."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from sklearn.linear_model import RidgeCV
from torch.distributions import Transform
from zuko.nn import MLP
from zuko.transforms import ComposedTransform, MonotonicAffineTransform, MonotonicRQSTransform

from dodensity.arrays import Array, Rng
from dodensity.learners import TrainingSet
from dodensity.models.networks import choose_device, seeded, tensor, train_with_early_stopping
from dodensity.models.scaling import Scaling
from dodensity.models.torch_settings import own_settings


class Conditioner(torch.nn.Module):
    """Gives each row its map from a standardised residual to a standard normal."""

    def __init__(self, n_columns: int, hidden_features: tuple[int, ...], bins: int) -> None:
        super().__init__()
        self.sizes = [1, 1, bins, bins, bins - 1]
        self.layers = MLP(n_columns, sum(self.sizes), hidden_features, activation=torch.nn.SiLU)
        for weights in self.layers[-1].parameters():  # so that it starts as the identity
            torch.nn.init.zeros_(weights)

    def forward(self, X: torch.Tensor, dtype: torch.dtype = torch.float32) -> Transform:
        shift, scale, *knots = self.layers(X).to(dtype)[:, None].split(self.sizes, -1)
        affine = MonotonicAffineTransform(shift[..., 0], scale[..., 0])
        return ComposedTransform(affine, MonotonicRQSTransform(*knots))


def _log_density(transform: Transform, residuals: torch.Tensor) -> torch.Tensor:
    normal, log_jacobian = transform.call_and_ladj(residuals)  # type: ignore[attr-defined]
    return log_jacobian - (normal**2 + np.log(2 * np.pi)) / 2


@own_settings()
def fit_flow(
    sample: TrainingSet,
    scores: Array,
    hidden_features: tuple[int, ...],
    bins: int,
    learning_rate: float,
    max_steps: int,
    device_name: str | None,
    rng: Rng,
) -> FittedFlow:
    scaling, device = Scaling.of(sample.X), choose_device(device_name)
    X = scaling(sample.X)
    # Gradient steps would overfit the network long before they had found the linear part.
    linear = RidgeCV(np.geomspace(1e-3, 1e4, 15), scoring="neg_mean_squared_error")
    linear.set_params(store_cv_results=True).fit(
        X.astype(float), scores, sample.weights / sample.weights.mean()
    )
    residuals = scores - linear.cv_results_[:, list(linear.alphas).index(linear.alpha_)]
    spread = max(float(np.sqrt(np.average(residuals**2, weights=sample.weights))), 1e-4)
    network = seeded(lambda: Conditioner(X.shape[1], hidden_features, bins), rng).to(device)
    inputs, targets = tensor(X, device), tensor(residuals[:, None] / spread, device)

    def losses(rows: torch.Tensor) -> torch.Tensor:
        return -_log_density(network(inputs[rows]), targets[rows])[:, 0]

    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.1, fused=True)
    train_with_early_stopping(network, losses, sample, optimiser, max_steps, rng)
    network.cpu().requires_grad_(False)
    return FittedFlow(scaling, linear.coef_, linear.intercept_, spread, network)


@dataclass(frozen=True)
class FittedFlow:
    scaling: Scaling
    slopes: Array
    intercept: float
    spread: float
    network: Conditioner

    def at(self, X: Array) -> FlowLaws:
        X = self.scaling(X)
        with own_settings():
            transform = self.network(tensor(X), torch.float64)
        return FlowLaws((X @ self.slopes + self.intercept)[:, None], self.spread, transform)


@dataclass(frozen=True)
class FlowLaws:
    centres: Array
    spread: float
    transform: Transform

    @own_settings()
    def cdf(self, y: Array) -> Array:
        return ndtr(self.transform(self._residuals(y)).numpy())

    @own_settings()
    def logpdf(self, y: Array) -> Array:
        return _log_density(self.transform, self._residuals(y)).numpy() - np.log(self.spread)

    @own_settings()
    def quantile(self, p: Array) -> Array:
        normal = ndtri(np.clip(p, 1e-15, 1 - 1e-15)) + 0 * self.centres
        return self.centres + self.spread * self.transform.inv(torch.from_numpy(normal)).numpy()

    def _residuals(self, y: Array) -> torch.Tensor:
        return torch.from_numpy((y - self.centres) / self.spread)
