"""The statistics of one yes-or-no question, such as "is it for a child?". All of it works on logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.zero_shot import sigmoid
from recsys_plugin.domain import Bools, Floats

type _Numbers = NDArray[np.floating[Any]]
type _Loss = Callable[[_Numbers], tuple[float, _Numbers]]

_MAX_STEPS = 100
_DOUBT_WIDTHS = (0.5, 1.5)  # in logits
_ALL_YOUNG = 0.9
_TYPICAL_ADULT_LOGIT = -1.33
_OFFSET_SLOPE = 2.0
_OFFSET_RANGE = (-1.4, 0.75)
_CALIBRATION_SPREAD = (0.3, 0.3)  # of the slope around 1 and of the bias around 0
_SELECTION_EVIDENCE = 5.0  # in log-likelihood; chance alone gives this much once in 600 times
_SELECTION_SPREAD = 5.0
_LEAST_SELECTION = 1.25  # in logits


def log_loss(logits: _Numbers, yes: Bools | Floats) -> _Numbers:
    """Each answer's surprise, in nats. An answer may be a probability."""
    return np.asarray(np.logaddexp(0, logits) - yes * logits)


def fit_labels(features: Floats, offsets: Floats, yes: Bools | Floats, used: Bools) -> Floats:
    """Logistic regression on top of `offsets`, once for each column of `used` (n, fits). Gives (features, fits)."""
    answers = yes.astype(np.float32)[:, None]

    def loss(moves: _Numbers) -> tuple[float, _Numbers]:
        logits = np.asarray(offsets[:, None] + moves, np.float32)
        return float(log_loss(logits, answers).sum(where=used, dtype=float)), used * (sigmoid(logits) - answers)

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


def young_offset(logits: Floats) -> float:
    """Without labels: what to add to the prompts' logits for "young", given how this shop's photos read.

    Children's wear reads much alike in every shop, but adults' wear does not: on a model it reads far more adult than
    on a bedroom floor. So the boundary follows the typical adult product, unless the shop seems to have none.
    """
    constant = np.full((len(logits), 1), 3, np.float32)
    young_share = sigmoid(constant[0] * fit_shares(constant, logits, 1))[0]
    maybe_adult = logits[logits < 1]
    if young_share > _ALL_YOUNG or not len(maybe_adult):
        return _OFFSET_RANGE[1]
    return float(np.clip(_OFFSET_SLOPE * (_TYPICAL_ADULT_LOGIT - np.median(maybe_adult)), *_OFFSET_RANGE))


def calibrate(held_out: Floats, yes: Bools) -> tuple[float, float]:
    """The slope and bias that make held-out logits honest. Few labels, or only hard ones, move them little."""
    features = (np.stack([held_out, np.ones_like(held_out)], axis=1) * _CALIBRATION_SPREAD).astype(np.float32)
    slope, bias = fit_labels(features, held_out, yes, np.ones((len(yes), 1), np.bool_))[:, 0] * _CALIBRATION_SPREAD
    return 1 + float(slope), float(bias)


def selection_shift(logits: Floats, label_free: Floats, labelled: Bools, answers: Bools) -> float:
    """What to add to the logits of unlabelled products, when the shop labels one answer more often than the other.

    A product's odds of being unlabelled are modelled as one rate for each answer, lowered by doubt. The doubt terms
    absorb labels from the review queue, which favours hard products but neither answer, and so needs no shift. The
    queue's first picks were hard for the `label_free` logits, and its latest are hard for the present ones.
    """
    if labelled.all() or not labelled.any():
        return 0.0
    # A wrong shift spoils every answer, so plain counts must agree before the model is believed.
    guesses = np.where(labelled, answers, sigmoid(label_free))
    counted = _log_odds(guesses[~labelled]) - _log_odds(guesses[labelled])
    if abs(counted) < _LEAST_SELECTION:
        return 0.0
    yes, no = -np.logaddexp(0, -logits.astype(float)), -np.logaddexp(0, logits.astype(float))
    doubts = np.exp(
        -0.5 * np.stack([(z / width) ** 2 for z in (logits, label_free) for width in _DOUBT_WIDTHS], axis=1)
    )

    def loss(parameters: _Numbers) -> tuple[float, _Numbers]:
        rate, shift, review = parameters[0], parameters[1], parameters[2:]
        mixed = np.logaddexp(yes + shift, no)
        unlabelled = rate + mixed - doubts @ review
        errors = sigmoid(unlabelled) - ~labelled
        slopes = np.r_[
            errors.sum(), errors @ np.exp(yes + shift - mixed) + shift / _SELECTION_SPREAD**2, -errors @ doubts
        ]
        return log_loss(unlabelled, ~labelled).sum() + (shift / _SELECTION_SPREAD) ** 2 / 2, slopes

    size = 2 + doubts.shape[1]
    free, even = (
        _minimize(loss, size, [(None, None), shifts, *[(0, None)] * doubts.shape[1]])
        for shifts in ((0, None) if counted > 0 else (None, 0), (0, 0))
    )
    return float(free[1]) if loss(even)[0] - loss(free)[0] > _SELECTION_EVIDENCE else 0.0


def shift_within(guesses: Floats, group: Bools) -> float:
    """How the log-odds of a yes change from all products to a group of them, given every product's answer."""
    yes, no = ((answers[group].sum() + 1) / (answers.sum() + 1) for answers in (guesses, 1 - guesses))
    return float(np.log(yes / no))


def _log_odds(guesses: Floats) -> float:
    return float(np.log((guesses.sum() + 0.5) / ((1 - guesses).sum() + 0.5)))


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
