"""Fitting the head to a shop: first to the mix of its products, then to its labels, then to what it leaves out."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys_plugin.audience.fitting import calibrate, fit_labels, fit_shares, log_loss, selection_shift
from recsys_plugin.audience.head import Head, Learnt, Looks, nearness
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.audience.zero_shot import Question, Reading, read_prompts, sigmoid
from recsys_plugin.domain import GENDERS, Bools, Floats, Gender, Ints

MAX_EXAMPLES = 20_000

_FOLDS = 5
_MAX_LANDMARKS = 1024
_KERNEL_DECAY = 1.5  # two typical products of the shop have a nearness of e to the minus this
# Prior standard deviations, in logits, of (the prompts' slope, the bias, the landmarks' pull).
_SHARE_SPREADS = (0.0, 3.0, 1.0)
_LABEL_SPREADS = (0.3, 1.0, 4.0)
_SHARE_ROWS = 1000  # unlabelled products repeat the prompts' errors, so more of them count as no more than this
_KEEP = 1.0
_SHOP_WIDE = [Question.YOUNG, Question.MALE]  # where shops differ in their mix, and in what they label
_MAX_DRIFT = 0.05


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
    live_loss: float | None  # also None when the live head was not fitted to products like these


def refit(examples: Examples, live: Head) -> Refit:
    """Fit a new head with the live head's prompts, and accept it unless it scores worse."""
    if not len(examples.vectors):
        return Refit(live, False, None, None)
    shop = _Shop.of(examples, live.prompts)
    learnt, held_out = _learn(shop)
    loss, live_loss = shop.loss(held_out), None
    # Labels cannot speak for a head on products unlike those that it was fitted for, such as a new children's range.
    if live.learnt and np.abs(live.learnt.unlabelled_mix - learnt.unlabelled_mix).max() <= _MAX_DRIFT:
        live_loss = shop.loss(_held_out_by(live.learnt, shop))
    accepted = loss is None or live_loss is None or loss <= live_loss + 1e-6
    return Refit(Head(live.prompts, learnt) if accepted else live, accepted, loss, live_loss)


def held_out_looks(examples: Examples, prompts: PromptVectors) -> Looks:
    """Each labelled row as read by a head that never saw its style's labels, and the others as a refit reads them."""
    if not len(examples.vectors):
        return Head.zero_shot(prompts).read(examples.vectors)
    shop = _Shop.of(examples, prompts)
    return Looks.of(_learn(shop)[1], shop.reading)


def teaching_order(head: Head, examples: Examples, count: int) -> Ints:
    rows = np.flatnonzero(~examples.age_bands.any(axis=1) & ~examples.all_ages)
    return rows[np.argsort(head.read(examples.vectors[rows]).age.max(axis=1))[:count]]


@dataclass(frozen=True, slots=True)
class _Shop:
    """Examples as answers to each `Question`."""

    vectors: Floats
    reading: Reading
    keys: Ints  # a hash of each vector, which stays the same from one refit to the next
    style_keys: Ints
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
        return cls(vectors, reading, keys, style_keys[styles], worn, *_answers(examples, worn))

    def loss(self, logits: Floats) -> float | None:
        labelled = int(self.answered.any(axis=1).sum())
        return float(log_loss(logits, self.yes)[self.answered].sum()) / labelled if labelled else None

    def unlabelled_mix(self) -> Floats:
        guesses = sigmoid(self.reading.logits[:, _SHOP_WIDE])
        unlabelled = ~self.answered[:, _SHOP_WIDE]
        padding = 50  # average products, so that a few unlabelled ones do not swing it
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
        sharpness = _KERNEL_DECAY / max(float(shop.vectors.var(axis=0).sum()), 0.05)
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
    prompted, answered = shop.reading.logits[:, question], shop.answered[:, question]
    features = np.column_stack([prompted, np.ones_like(prompted), basis.features])
    weights = np.zeros(features.shape[1], np.float32)
    weights[0] = 1
    if question in _SHOP_WIDE and shop.worn.any():
        spreads = _spreads(_SHARE_SPREADS, basis)
        weight = min(1, _SHARE_ROWS / int(shop.worn.sum()))
        weights += spreads * fit_shares(features[shop.worn] * spreads, prompted[shop.worn], weight)
    if not answered.any():
        return weights, features @ weights

    # One fit for each fold without that fold's labels, and a last one with all of them.
    labelled, yes, folds = features[answered], shop.yes[answered, question], shop.style_keys[answered] % _FOLDS
    spreads = _spreads(_LABEL_SPREADS, basis)
    used = folds[:, None] != np.arange(_FOLDS + 1)
    fits = weights[:, None] + spreads[:, None] * fit_labels(labelled * spreads, labelled @ weights, yes, used)
    unseen = (labelled @ fits)[np.arange(len(folds)), folds]

    slope, bias = calibrate(unseen, yes)
    weights = slope * fits[:, -1]
    weights[1] += bias
    logits = features @ weights
    logits[answered] = slope * unseen + bias
    if question in _SHOP_WIDE:
        shift = selection_shift(logits[shop.worn], answered[shop.worn])
        weights[1] += shift
        logits[~answered] += shift
    return weights, logits


def _spreads(spreads: tuple[float, float, float], basis: _Basis) -> Floats:
    return np.repeat(np.array(spreads, np.float32), [1, 1, basis.features.shape[1]])


def _held_out_by(live: Learnt, shop: _Shop) -> Floats:
    """The live head's logits, with those for the labels that it saw replaced by what it said without them."""
    logits = live.correct(shop.reading.logits, shop.vectors)
    seen = np.isin(shop.keys, live.seen_keys)
    logits[seen] = live.seen_logits[np.searchsorted(live.seen_keys, shop.keys[seen])]
    return logits
