"""Fitting the head to a shop: first to the mix of its products, then to its labels, then to what it leaves out."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys_plugin.audience.fitting import (
    calibrate,
    fit_labels,
    fit_shares,
    log_loss,
    selection_shift,
    shift_within,
    young_offset,
)
from recsys_plugin.audience.head import Head, Learnt, Looks, nearness, sharpness_for
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.audience.zero_shot import Question, Reading, read_prompts, sigmoid
from recsys_plugin.domain import GENDERS, Bools, Floats, Gender, Ints

MAX_EXAMPLES = 20_000

_FOLDS = 5
_MAX_LANDMARKS = 1024
# Prior standard deviations, in logits, of (the prompts' slope, the bias, the landmarks' pull).
_SHARE_SPREADS = (0.0, 3.0, 0.8)
_LABEL_SPREADS = (0.3, 1.0, 4.0)
_SHARE_ROWS = 1000  # unlabelled products repeat the prompts' errors, so more of them count as no more than this
_SHOP_WIDE = [Question.YOUNG, Question.MALE]  # where shops differ in their mix, and in what they label
_MAX_DRIFT = 0.05
_LABELS_TO_KEEP_ZERO_SHOT = 50
_GENDER_WORTH = 0.1  # of doubt about gender in the review queue, against doubt about age
_TAUGHT = 0.5  # the share of a product's worth that labelling its twin takes away
_SELECTION_ROUNDS = 4


@dataclass(frozen=True, slots=True)
class Examples:
    """A shop's products, labelled or not, one row for each photo."""

    vectors: Floats  # (n, d)
    styles: Ints  # rows of one style are held out together
    age_bands: Bools  # (n, 4): none is unlabelled, several are "one of these"
    genders: Ints  # index into GENDERS, or -1
    all_ages: Bools


@dataclass(frozen=True, slots=True)
class Refit:
    """The head to use from now on. A loss is the log loss of a labelled photo's age and gender, on held-out styles."""

    head: Head  # the live head when the refit is not accepted
    accepted: bool
    loss: float | None  # None without labels
    live_loss: float | None  # also None when the labels cannot speak for the live head


def refit(examples: Examples, live: Head) -> Refit:
    """Fit a new head with the live head's prompts, and accept it unless it scores worse."""
    if not len(examples.vectors):
        return Refit(live, False, None, None)
    shop = _Shop.of(examples, live.prompts)
    learnt, held_out = _learn(shop)
    loss = shop.loss(held_out)
    live_loss = shop.loss(_held_out_by(live, shop)) if _labels_speak_for(live, learnt) else None
    accepted = loss is None or live_loss is None or loss <= live_loss + 1e-6
    return Refit(Head(live.prompts, learnt) if accepted else live, accepted, loss, live_loss)


def held_out_looks(examples: Examples, prompts: PromptVectors) -> Looks:
    """Each labelled row as read by a head that never saw its style's labels, and the others as a refit reads them."""
    if not len(examples.vectors):
        return Head.zero_shot(prompts).read(examples.vectors)
    shop = _Shop.of(examples, prompts)
    return Looks.of(_learn(shop)[1], shop.reading)


def read_held_out(head: Head, examples: Examples) -> Looks:
    """Rows as the head read them before it had seen their own labels."""
    shop = _Shop.of(examples, head.prompts)
    return Looks.of(_held_out_by(head, shop), shop.reading)


def teaching_order(head: Head, examples: Examples, count: int) -> Ints:
    """Up to `count` rows that lack an age or a gender, one for each style, the most instructive first.

    Each is the most doubtful row left, and choosing it lowers the worth of its look-alikes.
    """
    looks = head.read(examples.vectors)
    young, male = looks.age[:, :2].sum(axis=1), looks.gender[:, 1] / looks.gender[:, :2].sum(axis=1)
    worth = ~examples.age_bands.any(axis=1) * young * (1 - young) + _GENDER_WORTH * (examples.genders < 0) * male * (
        1 - male
    )
    worth = worth * looks.has_audience * ~examples.all_ages
    if not worth.any():
        return np.empty(0, np.int64)
    vectors = np.asarray(examples.vectors, np.float32)
    sharpness = 4 * sharpness_for(vectors)  # only close look-alikes
    chosen: list[int] = []
    while len(chosen) < count and worth.any():
        row = int(worth.argmax())
        chosen.append(row)
        worth *= 1 - _TAUGHT * nearness(vectors, vectors[row : row + 1], sharpness)[:, 0]
        worth[examples.styles == examples.styles[row]] = 0
    return np.array(chosen, np.int64)


@dataclass(frozen=True, slots=True)
class _Shop:
    """Examples as answers to each `Question`."""

    vectors: Floats
    reading: Reading
    keys: Ints  # a hash of each vector, which stays the same from one refit to the next
    folds: Ints
    worn: Bools
    answered: Bools  # (n, questions)
    yes: Bools

    @classmethod
    def of(cls, examples: Examples, prompts: PromptVectors) -> Self:
        vectors = np.asarray(examples.vectors, np.float32)
        reading = read_prompts(prompts, vectors)
        digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in vectors.astype(np.float16))
        keys = np.frombuffer(b"".join(digests), "<i8")
        styles = np.unique(examples.styles, return_inverse=True)[1]
        style_keys = np.zeros(styles.max() + 1, np.int64)
        np.add.at(style_keys, styles, keys)
        worn = reading.logits[:, Question.HAS_AUDIENCE] > 0
        return cls(vectors, reading, keys, style_keys[styles] % _FOLDS, worn, *_answers(examples, worn))

    def loss(self, logits: Floats) -> float | None:
        labelled = int(self.answered.any(axis=1).sum())
        return float(log_loss(logits, self.yes)[self.answered].sum()) / labelled if labelled else None

    def unlabelled_mix(self) -> Floats:
        guesses = sigmoid(self.reading.logits[:, _SHOP_WIDE])
        unlabelled = ~self.answered[:, _SHOP_WIDE]
        padding = 200  # average products, so that a few unlabelled ones do not swing it
        total = (guesses * unlabelled).sum(axis=0) + padding * guesses.mean(axis=0)
        return np.asarray(total / (unlabelled.sum(axis=0) + padding), np.float32)


def _answers(examples: Examples, worn: Bools) -> tuple[Bools, Bools]:
    """Which questions each row's labels answer, and which of those with a yes."""
    baby, child, teen, adult = examples.age_bands.T
    young, older = baby | child, teen | adult
    female, male, unisex = (examples.genders == GENDERS.index(gender) for gender in Gender)
    sides = {
        Question.YOUNG: (young, older),
        Question.BABY: (baby, child),
        Question.TEEN: (teen, adult),
        Question.MALE: (male, female),
        Question.UNISEX: (unisex, female | male),
        # A template's "adult" on a lamp does not give lamps an audience.
        Question.HAS_AUDIENCE: (young | (older & worn), examples.all_ages),
    }
    yes, no = (np.stack([sides[question][side] for question in Question], axis=1) for side in (0, 1))
    return yes ^ no, yes


@dataclass(frozen=True, slots=True)
class _Basis:
    """Features under which a standard normal prior on the weights is a Gaussian process over the shop's photos."""

    landmarks: Floats
    sharpness: float
    to_pulls: Floats  # (m, features)
    features: Floats  # (n, features)

    @classmethod
    def of(cls, shop: _Shop) -> Self:
        # Labelled photos first, and otherwise in the order of their hashes, which is as good as random.
        distinct = np.unique(shop.keys, return_index=True)[1]
        rows = distinct[np.argsort(~shop.answered[distinct].any(axis=1), kind="stable")][:_MAX_LANDMARKS]
        landmarks = shop.vectors[rows]
        sharpness = sharpness_for(shop.vectors)
        sizes, directions = np.linalg.eigh(nearness(landmarks, landmarks, sharpness))
        kept = sizes > 1e-3
        to_pulls = directions[:, kept] / np.sqrt(sizes[kept])
        return cls(landmarks, sharpness, to_pulls, nearness(shop.vectors, landmarks, sharpness) @ to_pulls)


def _learn(shop: _Shop) -> tuple[Learnt, Floats]:
    """The shop's correction, and every row's logits with its own style's labels held out."""
    basis = _Basis.of(shop)
    fits = [_learn_question(shop, basis, question) for question in Question]
    weights, held_out = (np.stack(part, axis=1) for part in zip(*fits, strict=True))
    seen = np.flatnonzero(shop.answered.any(axis=1))
    seen = seen[np.argsort(shop.keys[seen])]
    pulls = basis.to_pulls @ weights[2:]
    learnt = Learnt(
        basis.landmarks,
        basis.sharpness,
        pulls,
        weights[0],
        weights[1],
        shop.keys[seen],
        held_out[seen],
        shop.unlabelled_mix(),
    )
    return learnt, held_out


def _learn_question(shop: _Shop, basis: _Basis, question: Question) -> tuple[Floats, Floats]:
    """Weights for (the prompts' logit, 1, the basis' features), and the held-out logits."""
    prompted, answered, yes = shop.reading.logits[:, question], shop.answered[:, question], shop.yes[:, question]
    features = np.column_stack([prompted, np.ones_like(prompted), basis.features])
    prior = _learn_without_labels(features[shop.worn], question)
    label_free = features @ prior
    if not answered.any():
        return prior, label_free

    weights, unseen = _cross_fit(features[answered], prior, yes[answered], shop.folds[answered])
    slope, bias = calibrate(unseen, yes[answered])
    weights *= slope
    weights[1] += bias
    logits = features @ weights
    logits[answered] = slope * unseen + bias

    worn = shop.worn
    shift = selection_shift(logits[worn], label_free[worn], answered[worn], yes[worn]) if question in _SHOP_WIDE else 0
    if not shift:
        return weights, logits
    # Having no label is itself evidence here, so the unlabelled products teach too, each by its present guess.
    for _ in range(_SELECTION_ROUNDS):
        guesses = np.where(answered, yes, sigmoid(logits + shift))[worn]
        weights, logits[worn] = _cross_fit(features[worn], prior, guesses, shop.folds[worn])
        shift = shift_within(guesses, ~answered[worn])
    weights[1] += shift
    logits += np.where(answered, shift_within(guesses, answered[worn]), shift)
    return weights, logits


def _cross_fit(features: Floats, prior: Floats, yes: Bools | Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Weights fitted on all rows, and each row's logit from a fit without its fold."""
    spreads = _spreads(_LABEL_SPREADS, features)
    used = folds[:, None] != np.arange(_FOLDS + 1)
    fits = prior[:, None] + spreads[:, None] * fit_labels(features * spreads, features @ prior, yes, used)
    return fits[:, -1], (features @ fits)[np.arange(len(folds)), folds]


def _learn_without_labels(features: Floats, question: Question) -> Floats:
    weights = np.zeros(features.shape[1], np.float32)
    weights[0] = 1
    if question not in _SHOP_WIDE or not len(features):
        return weights
    if question is Question.YOUNG:
        weights[1] = young_offset(features[:, 0])
    spreads = _spreads(_SHARE_SPREADS, features)
    return weights + spreads * fit_shares(features * spreads, features @ weights, min(1, _SHARE_ROWS / len(features)))


def _spreads(spreads: tuple[float, float, float], features: Floats) -> Floats:
    return np.repeat(np.array(spreads, np.float32), [1, 1, features.shape[1] - 2])


def _labels_speak_for(live: Head, successor: Learnt) -> bool:
    """Whether a good score on the labels would show that the live head suits the unlabelled products too.

    It would not on products unlike those that the head was fitted for, such as a new children's range.
    """
    if live.learnt is None:
        return len(successor.seen_keys) >= _LABELS_TO_KEEP_ZERO_SHOT
    return bool(np.abs(live.learnt.unlabelled_mix - successor.unlabelled_mix).max() <= _MAX_DRIFT)


def _held_out_by(live: Head, shop: _Shop) -> Floats:
    """The live head's logits, with those for the labels that it saw replaced by what it said without them."""
    if live.learnt is None:
        return shop.reading.logits
    logits = live.learnt.correct(shop.reading.logits, shop.vectors)
    seen = np.isin(shop.keys, live.learnt.seen_keys)
    logits[seen] = live.learnt.seen_logits[np.searchsorted(live.learnt.seen_keys, shop.keys[seen])]
    return logits
