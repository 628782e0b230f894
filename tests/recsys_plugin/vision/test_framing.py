import numpy as np
import pytest
from PIL import Image

from recsys_plugin.vision.framing import Framing

RAMP = Image.fromarray(np.broadcast_to(np.arange(0, 200, 2, np.uint8)[None, :, None], (100, 100, 3)).copy())


@pytest.mark.parametrize(
    ("framing", "ends"),
    [
        (Framing(), (0, 198)),
        (Framing(mirrored=True), (198, 0)),
        (Framing(0.5), (50, 148)),
        (Framing(0.5, across=1), (100, 198)),
        (Framing(1.5), (0, 198)),
    ],
)
def test_a_framing_shows_its_part_of_the_crop(framing, ends):
    row = np.asarray(framing.of(RAMP))[50, :, 0]
    assert (int(row[0]), int(row[-1])) == pytest.approx(ends, abs=1)
