"""Deep expectation (Rothe et al., 2015), and the residual model of Agustsson et al. (2017)."""

from collections.abc import Callable, Iterator

import httpx2
import timm
from torch import Tensor

from recsys_plugin.errors import InvalidInputError, ModelUnavailableError
from recsys_plugin.training.loading import Batch
from recsys_plugin.training.stages import Course, Descend, Stage, gender_loss, years_outside
from recsys_plugin.vision.trained import FROZEN_CLIP, Description
from recsys_plugin.vision.trained_networks import Dex, YearClassifier

_FACE_MARGIN = 0.4  # as in the paper: hair and neck say much about age and gender
_TIMM_SIDE = 224
_LABEL_BLUR_YEARS, _LABEL_BLUR_SHARE = 0.5, 0.05  # a label is spread over its neighbours, wider with age
_ERROR_UNIT_YEARS = 5


def stages(course: Course) -> Iterator[Stage]:
    description, residual = _describe(course), course.options.residual
    network = _build(course, description)

    def first_loss(batch: Batch) -> Tensor:
        least, most = batch.least_years, batch.most_years
        if residual:
            least, most = (batch.apparent_years.where(~batch.apparent_years.isnan(), real) for real in (least, most))
        logits, female = network.first(batch.inputs)
        return _age_loss(network.first, logits, least, most, least) + gender_loss(female, batch.female)

    yield _stage("age", course, description, network, network.first, first_loss)
    if residual:
        yield _residual_stage(course, description.model_copy(update={"residual": True}), network.first)


def _residual_stage(course: Course, description: Description, first: YearClassifier) -> Stage:
    network = _build(course, description)
    network.first, second = first.requires_grad_(False), network.second
    assert second

    def loss(batch: Batch) -> Tensor:
        estimate = first.expected(first(batch.inputs)[0])
        least, most = batch.least_years - estimate, batch.most_years - estimate
        return _age_loss(second, second(batch.inputs)[0], least, most, batch.least_years)

    return _stage("residual", course, description, network, second, loss)


def _stage(
    name: str,
    course: Course,
    described: Description,
    network: Dex,
    trained: YearClassifier,
    loss: Callable[[Batch], Tensor],
) -> Stage:
    rate, epochs, batch_size = (2e-3, 20, 128) if described.encoder else (5e-4, 10, 32)
    optimizer = course.optimizer(trained, rate)

    def step(batch: Batch, descend: Descend) -> Tensor:
        descend(value := loss(batch), optimizer)
        return value

    frozen = [] if trained is network.first else [network.first]
    batch_size = max(8, min(batch_size, len(course.training) // 16))  # a few photos still get enough steps
    return Stage(name, described, network, step, [optimizer], epochs, batch_size, frozen=frozen)


def _age_loss(model: YearClassifier, logits: Tensor, least: Tensor, most: Tensor, real_years: Tensor) -> Tensor:
    """Cross-entropy, in which any year of a range is right, plus the error of the expected value."""
    blur = _LABEL_BLUR_YEARS + _LABEL_BLUR_SHARE * real_years[:, None]
    # The label of a range is the model's own best guess inside it.
    expected = model.expected(logits)
    label = expected.detach().clamp(least, most)[:, None]
    wanted = (-(((model.years - label) / blur) ** 2) / 2).softmax(dim=1)
    cross_entropy = -(wanted * logits.log_softmax(dim=1)).sum(dim=1)
    return (cross_entropy + years_outside(expected, least, most).abs() / _ERROR_UNIT_YEARS).mean()


def _describe(course: Course) -> Description:
    options, encoder = course.options, course.loader.encoder
    if options.backbone == FROZEN_CLIP:
        if options.side or options.from_scratch:
            raise InvalidInputError("--side and --from-scratch go with a timm --backbone, not the frozen CLIP encoder.")
        return course.describe(
            backbone=FROZEN_CLIP,
            side=encoder.input_pixels,
            face_margin=_FACE_MARGIN,
            encoder=course.settings.encoder,
            encoder_id=encoder.id,
            dimensions=encoder.embed_photos([]).shape[1],
        )
    name = options.backbone
    if not (timm.is_model(name) and ("." not in name or name in timm.list_pretrained())):
        raise InvalidInputError(f"--backbone is {name!r}; use {FROZEN_CLIP} or a timm model, such as resnet18.")
    config = timm.models.get_pretrained_cfg(name)
    side = config.input_size[-1] if config else _TIMM_SIDE
    if config and config.fixed_input_size and options.side not in (None, side):
        raise InvalidInputError(f"{name} takes only {side} pixels. Leave out --side.")
    return course.describe(backbone=name, side=options.side or side, face_margin=_FACE_MARGIN)


def _build(course: Course, description: Description) -> Dex:
    try:
        return Dex(description, pretrained=not course.options.from_scratch).to(course.device)
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelUnavailableError(
            f"Cannot get pretrained weights for {description.backbone} ({str(error).splitlines()[0]}). "
            "Choose another --backbone, or add --from-scratch."
        ) from error
