"""The statistics of one yes-or-no question, such as "is it for a child?". All of it works on logits."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.zero_shot import sigmoid
from recsys_plugin.domain import Bools, Floats

_Numbers: TypeAlias = NDArray[np.floating[Any]]
_Loss: TypeAlias = Callable[[_Numbers], tuple[float, _Numbers]]

_MAX_STEPS = 200
_CALIBRATION_SPREAD = (0.3, 0.3)  # of the slope around 1 and of the bias around 0
_SELECTION_EVIDENCE = 5.0  # in log-likelihood; chance alone gives this much once in 600 times
_SELECTION_SPREAD = 5.0


def log_loss(logits: _Numbers, yes: Bools) -> _Numbers:
    """Each answer's surprise, in nats."""
    return np.asarray(np.logaddexp(0, np.where(yes, -logits, logits)))


def fit_labels(features: Floats, offsets: Floats, yes: Bools, used: Bools) -> Floats:
    """Logistic regression on top of `offsets`, once for each column of `used` (n, fits). Gives (features, fits)."""

    def loss(moves: _Numbers) -> tuple[float, _Numbers]:
        logits = np.asarray(offsets[:, None] + moves, np.float32)
        return float(log_loss(logits, yes[:, None]).sum(where=used, dtype=float)), used * (
            sigmoid(logits) - yes[:, None]
        )

    return _fit_weights(features, loss, used.shape[1])


def fit_shares(features: Floats, evidence: Floats, weight: float) -> Floats:
    """Without labels: the prior log-odds, linear in the features, under which the prompts' evidence is likeliest.

    `evidence` is each product's log-likelihood ratio. With one constant feature this is the usual EM estimate of a
    class's share. With landmarks, each part of the catalog gets its own share.
    """

    def loss(moves: _Numbers) -> tuple[float, _Numbers]:
        before, after = np.asarray(moves, np.float32), np.asarray(moves + evidence[:, None], np.float32)
        surprise = (np.logaddexp(0, before) - np.logaddexp(0, after)).sum(dtype=float)
        return weight * float(surprise), weight * (sigmoid(before) - sigmoid(after))

    return _fit_weights(features, loss, 1)[:, 0]


def calibrate(held_out: Floats, yes: Bools) -> tuple[float, float]:
    """The slope and bias that make held-out logits honest. Few labels, or only hard ones, move them little."""
    features = (np.stack([held_out, np.ones_like(held_out)], axis=1) * _CALIBRATION_SPREAD).astype(np.float32)
    slope, bias = fit_labels(features, held_out, yes, np.ones((len(yes), 1), np.bool_))[:, 0] * _CALIBRATION_SPREAD
    return 1 + float(slope), float(bias)


def selection_shift(logits: Floats, labelled: Bools) -> float:
    """What to add to the logits of unlabelled products, when the shop labels one answer more often than the other.

    A product's odds of being unlabelled are modelled as one rate for each answer, lowered by doubt. The doubt term
    absorbs labels from the review queue, which favours hard products but neither answer, and so needs no shift.
    """
    if labelled.all() or not labelled.any():
        return 0.0
    yes, no = -np.logaddexp(0, -logits.astype(float)), -np.logaddexp(0, logits.astype(float))
    doubt = 4 * np.exp(yes + no)

    def loss(parameters: _Numbers) -> tuple[float, _Numbers]:
        rate, shift, review = parameters
        mixed = np.logaddexp(yes + shift, no)
        unlabelled = rate + mixed - review * doubt
        errors = sigmoid(unlabelled) - ~labelled
        slopes = [errors.sum(), errors @ np.exp(yes + shift - mixed) + shift / _SELECTION_SPREAD**2, -errors @ doubt]
        return log_loss(unlabelled, ~labelled).sum() + (shift / _SELECTION_SPREAD) ** 2 / 2, np.array(slopes)

    free, even = (_minimize(loss, 3, [(None, None), shifts, (0, None)]) for shifts in ((None, None), (0, 0)))
    return float(free[1]) if loss(even)[0] - loss(free)[0] > _SELECTION_EVIDENCE else 0.0


def _fit_weights(features: Floats, loss: _Loss, fits: int) -> Floats:
    """Minimise a loss of `features @ weights`, with a standard normal prior on each weight."""
    # Steps are scaled by each feature's curvature, which cuts their number several times.
    scale = 1 / np.sqrt(1 + 0.1 * np.einsum("ij,ij->j", features, features))[:, None]

    def objective(steps: _Numbers) -> tuple[float, _Numbers]:
        weights = scale * steps.reshape(-1, fits)
        value, slopes = loss(features @ weights.astype(np.float32))
        gradient = features.T @ slopes.astype(np.float32) + weights
        return value + float(np.sum(weights**2)) / 2, (scale * gradient).ravel()

    return np.asarray(scale * _minimize(objective, features.shape[1] * fits).reshape(-1, fits), np.float32)


def _minimize(loss: _Loss, size: int, bounds: list[Any] | None = None) -> _Numbers:
    from scipy.optimize import minimize

    options = {"maxiter": _MAX_STEPS, "ftol": 1e-6}
    return np.asarray(minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
