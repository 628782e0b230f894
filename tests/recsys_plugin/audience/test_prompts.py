import zlib

import numpy as np

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES, read_attributes
from recsys_plugin.audience.prompts import PromptVectors, prompt_texts, prompts_digest
from tests.recsys_plugin.audience.synthetic_shop import unit


class UnrelatedTexts:
    """Gives each text its own random direction."""

    def embed_texts(self, texts):
        return unit([np.random.default_rng(zlib.crc32(text.encode())).normal(size=200) for text in texts])


PROMPTS = PromptVectors.embed(UnrelatedTexts())


def test_there_are_few_enough_prompts_to_embed_at_a_first_ingest():
    assert sum(np.size(texts) for texts in prompt_texts().values()) <= 600


def test_stored_prompts_keep_their_vectors_and_digest():
    stored = PromptVectors.from_bytes(PROMPTS.to_bytes())

    assert stored.digest == prompts_digest()
    np.testing.assert_equal(stored.groups, PROMPTS.groups)


def test_attributes_name_the_prompts_that_a_photo_matches():
    texts = ["a product photo of jeans", "a product photo of navy blue clothing", "a pinstriped garment"]
    found = read_attributes(PROMPTS, unit(UnrelatedTexts().embed_texts(texts).sum(axis=0)))

    assert [values[getattr(found, name)[0]] for name, values in ATTRIBUTE_VALUES.items()] == [
        "trousers",
        "blue",
        "striped",
    ]


def test_a_lamp_has_a_colour_but_no_garment_type_or_pattern():
    texts = ["a photo of a lamp", "a product photo of red clothing", "a floral garment"]
    found = read_attributes(PROMPTS, unit(UnrelatedTexts().embed_texts(texts).sum(axis=0)))

    assert (found.garment[0], ATTRIBUTE_VALUES["color"][found.color[0]], found.pattern[0]) == (-1, "red", -1)


def test_a_photo_that_matches_all_values_alike_has_none():
    found = read_attributes(PROMPTS, np.zeros((1, 200), np.float32))

    assert found.color.tolist() == [-1]


def test_no_vectors_have_no_attributes():
    assert read_attributes(PROMPTS, np.empty((0, 200), np.float32)).garment.shape == (0,)
