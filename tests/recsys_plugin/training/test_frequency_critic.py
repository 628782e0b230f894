import pytest
import torch

from recsys_plugin.training.recipes import frequency_critic
from recsys_plugin.training.recipes.frequency_critic import AGE, GENDER, critic_loss
from recsys_plugin.training.recipes.frequency_masks import ELSEWHERE, frequency_mask
from recsys_plugin.vision.trained import Description
from recsys_plugin.vision.trained_networks import Discriminator
from tests.recsys_plugin.training.figures import run, scores, write_labels


def stripes(cycles):
    return torch.cos(torch.arange(32) * cycles * torch.pi / 16).expand(1, 3, 32, 32)


def test_it_learns_with_age_and_gender_steps_in_turn_while_the_drawings_improve(tmp_path, monkeypatch):
    seen = []

    def watched(real, drawn, mask):
        seen.append((mask.clone(), (loss := critic_loss(real, drawn, mask)).item()))
        return loss

    monkeypatch.setattr(frequency_critic, "critic_loss", watched)

    report = run(write_labels(tmp_path, 120), "frequency-critic", side=32, epochs=6, batch_size=16)

    age_error, gender = scores(report.checkpoint)
    assert age_error < 10
    assert gender > 0.9
    masks, losses = zip(*seen, strict=True)
    assert not torch.equal(masks[AGE], masks[GENDER])
    assert all(torch.equal(mask, masks[at % 2]) for at, mask in enumerate(masks))
    assert sum(losses[-6:]) < 0.95 * sum(losses[:6])


@pytest.mark.parametrize(("telling", "shared"), [(2, 12), (12, 2)])
def test_the_mask_is_one_where_the_classes_differ(telling, shared):
    torch.manual_seed(0)
    classes = torch.eye(2).repeat(100, 1)
    faces = 0.3 * torch.randn(200, 3, 32, 32) + stripes(shared) + classes[:, :1, None, None] * stripes(telling)
    network = Discriminator(Description(recipe="frequency-critic", backbone="dcgan", side=32))

    mask = frequency_mask(network, zip(faces.split(64), classes.split(64), strict=True), lambda logits: logits[:, :2])

    assert (mask[0, telling], mask[0, shared]) == (1, pytest.approx(ELSEWHERE))
    missed = [critic_loss(stripes(cycles), torch.zeros(1, 3, 32, 32), mask).item() for cycles in (telling, shared)]
    assert missed[1] == pytest.approx(ELSEWHERE * missed[0], rel=0.01)
