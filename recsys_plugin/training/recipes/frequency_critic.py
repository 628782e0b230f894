"""Adversarial spatial frequency domain critic learning (Lee et al., 2018). The discriminator is the result."""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys_plugin.training.loading import Batch
from recsys_plugin.training.recipes.frequency_masks import frequency_mask, spectrum
from recsys_plugin.training.stages import Course, Descend, Stage, gender_loss
from recsys_plugin.vision.framing import Framing
from recsys_plugin.vision.trained import Description
from recsys_plugin.vision.trained_networks import AGE_GROUP_STARTS_YEARS, Discriminator, halving_convolutions

AGE, GENDER = 0, 1

_GROUPS = len(AGE_GROUP_STARTS_YEARS)
_WIDTHS = (16, 32, 64, 96)
_CODE_LENGTH = 64
_RATE = 2e-3
_SECOND_RATE_SHARE = 0.25  # for the discriminator, which at its full rate unlearns the first stage
_BATCH_SIZE = 64
_REDRAWN_SHARE = 0.125  # of a batch: redrawing a face costs several times as much as classifying it
_CRITIC_WEIGHT = 20
_DRAWN_WEIGHT = 0.1  # of the discriminator's losses that involve drawn faces


class Redrawer(nn.Module):
    """The encoder and the generator, with the critic's masks and whose turn it is."""

    masks: Tensor
    steps: Tensor

    def __init__(self, side: int, masks: Tensor) -> None:
        super().__init__()
        grid = side >> len(_WIDTHS)
        features = _WIDTHS[-1] * grid**2
        self.encoder = nn.Sequential(halving_convolutions(_WIDTHS), nn.Flatten(), nn.Linear(features, _CODE_LENGTH))
        layers: list[nn.Module] = [nn.Linear(_CODE_LENGTH + _GROUPS + 2, features), nn.Unflatten(1, (-1, grid, grid))]
        for before, after in zip(_WIDTHS[::-1], (*_WIDTHS[-2::-1], 3), strict=True):
            layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
        self.generator = nn.Sequential(*layers)
        self.register_buffer("masks", masks)
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, batch: Batch) -> Tensor:
        labels = [_classes(batch, task) for task in (AGE, GENDER)]
        return cast(Tensor, self.generator(torch.cat([self.encoder(batch.inputs).tanh(), *labels], dim=1)).float())


def stages(course: Course) -> Iterator[Stage]:
    description = course.describe(backbone="dcgan", side=course.options.side or 64)
    network, years = Discriminator(description), course.middle_years
    groups = _groups(years)
    network.group_years.scatter_reduce_(0, groups, years, "mean", include_self=False)
    optimizer = course.optimizer(network, _RATE)

    def step(batch: Batch, descend: Descend) -> Tensor:
        ages, female, _ = network(batch.inputs)
        descend(loss := _class_losses(ages, female, batch).sum(), optimizer)
        return loss

    yield Stage("classes", description, network, step, [optimizer], 10, _BATCH_SIZE)  # the masks need its activations
    yield _adversarial_stage(course, description, network)


def critic_loss(real: Tensor, drawn: Tensor, mask: Tensor) -> Tensor:
    """The mean distance between two batches' spectra, weighted by a (side, side) mask."""
    return (mask * spectrum(drawn - real).abs()).mean()


def _adversarial_stage(course: Course, description: Description, network: Discriminator) -> Stage:
    tasks = (AGE, GENDER) if description.knows_gender else (AGE,)
    optimizer = course.optimizer(network, _RATE, scale=_SECOND_RATE_SHARE)
    redrawer = Redrawer(description.side, torch.stack([_mask(course, description, network, task) for task in tasks]))
    drawing_optimizer = course.optimizer(redrawer, _RATE, betas=(0.5, 0.999))

    def step(batch: Batch, descend: Descend) -> Tensor:
        task, size = tasks[int(redrawer.steps.add_(1)) % len(tasks)], len(batch.inputs)
        some = Batch(*(tensor[: max(2, round(_REDRAWN_SHARE * size))] for tensor in batch))
        drawn = redrawer(some)
        ages, female, real = network.eval()(drawn)  # drawn faces alone must not move its statistics
        convincing = _class_losses(ages, female, some)[task] + functional.softplus(-real).mean()
        alike = critic_loss(some.inputs, drawn, redrawer.masks[task])
        descend(convincing + _CRITIC_WEIGHT * alike, drawing_optimizer)

        ages, female, real = network.train()(torch.cat([batch.inputs, drawn.detach()]))
        loss = _class_losses(ages[:size], female[:size], batch).sum()
        telling_apart = functional.softplus(-real[:size]).mean() + functional.softplus(real[size:]).mean()
        on_drawn = _class_losses(ages[size:], female[size:], some)[task]
        descend(loss + _DRAWN_WEIGHT * (telling_apart + on_drawn), optimizer)
        return loss

    return Stage("critic", description, network, step, [optimizer, drawing_optimizer], 10, _BATCH_SIZE, [redrawer])


def _mask(course: Course, description: Description, network: Discriminator, task: int) -> Tensor:
    if not course.options.mask:
        return torch.ones(description.side, description.side)
    batches = (batch.to(course.device) for batch in course.data(description)[0].framed(Framing(), _BATCH_SIZE))

    def logits_of(outputs: Tensor) -> Tensor:
        female = outputs[:, _GROUPS]
        return outputs[:, :_GROUPS] if task == AGE else torch.stack([-female, female], dim=1)

    return frequency_mask(network, ((batch.inputs, _classes(batch, task)) for batch in batches), logits_of)


def _groups(years: Tensor) -> Tensor:
    return torch.bucketize(years.contiguous(), years.new_tensor(AGE_GROUP_STARTS_YEARS[1:]), right=True)


def _classes(batch: Batch, task: int) -> Tensor:
    """One-hot age groups, or male and female; all 0 where the gender is not known."""
    if task == AGE:
        return functional.one_hot(_groups(batch.middle_years), _GROUPS).float()
    return torch.stack([1 - batch.female, batch.female], dim=1).nan_to_num()


def _class_losses(age_logits: Tensor, female_logits: Tensor, batch: Batch) -> Tensor:
    """For age, then for gender. Any group that a range of ages touches is right."""
    groups = torch.arange(_GROUPS, device=age_logits.device)
    wrong = (groups < _groups(batch.least_years)[:, None]) | (groups > _groups(batch.most_years)[:, None])
    age = -age_logits.log_softmax(dim=1).masked_fill(wrong, -torch.inf).logsumexp(dim=1).mean()
    return torch.stack([age, gender_loss(female_logits, batch.female)])
