import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from recsys_plugin.errors import ModelUnavailableError
from recsys_plugin.settings import DEFAULT_ENCODER
from recsys_plugin.vision import torch_clip
from recsys_plugin.vision.clip_files import DEFAULT_WEIGHTS, load_clip
from recsys_plugin.vision.encoder import ClipEncoder
from recsys_plugin.vision.squares import to_square
from tests.recsys_plugin.vision.tiny_encoder import save_tiny_encoder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def real():
    if not DEFAULT_WEIGHTS.is_available():
        pytest.skip("CLIP's weights are neither cached nor reachable")
    return ClipEncoder(DEFAULT_ENCODER, "cpu")


def red_shirt():
    photo = Image.new("RGB", (300, 400), "whitesmoke")
    left = [(120, 80), (70, 95), (20, 170), (65, 195), (85, 165), (85, 330)]
    ImageDraw.Draw(photo).polygon([(150, 105), *left, *((300 - x, y) for x, y in reversed(left))], "red")
    return photo


def test_a_drawn_shirt_has_its_known_vector(real):
    vector = real.embed_photos([red_shirt()])[0]

    np.testing.assert_allclose(vector[:5], [0.0043, 0.0159, -0.0272, 0.0106, -0.0122], atol=6e-3)
    assert np.argmax(real.embed_texts(["a blue t-shirt", "a red t-shirt", "a red car"]) @ vector) == 1


def test_the_fast_default_agrees_with_open_clip(real):
    reference, photos = (
        torch_clip.TorchClip(DEFAULT_ENCODER, "cpu"),
        [red_shirt(), red_shirt().rotate(60).convert("L").convert("RGB")],
    )
    texts = ["A Baby's T-shirt, 3-6M!", "", "Größe  128 платье", "<|endoftext|> hat", "very " * 200]

    def cosines(ours, theirs):
        return (ours * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1)

    assert cosines(real.embed_photos(photos), reference.encode_photos(photos)).min() > 0.99
    assert cosines(real.embed_texts(texts), reference.encode_texts(texts)).min() > 0.9999


def test_a_vector_does_not_depend_on_the_photos_beside_it(real):
    together = real.embed_photos([Image.new("RGB", (50, 50)), red_shirt(), Image.new("RGB", (50, 50), "white")])

    np.testing.assert_array_equal(together[1], real.embed_photos([red_shirt()])[0])


def test_any_encoder_gives_a_photo_one_vector_in_any_batch_and_on_any_device(tiny, each_device):
    photos = [red_shirt().rotate(degrees) for degrees in range(0, 350, 10)]
    encoder = ClipEncoder(tiny, each_device)
    together = encoder.embed_photos(photos)

    np.testing.assert_allclose(together, [encoder.embed_photos([photo])[0] for photo in photos], atol=1e-6)
    np.testing.assert_allclose(together, ClipEncoder(tiny, "cpu").embed_photos(photos), atol=2e-3)


def test_the_default_is_described_without_torch():
    code = (
        "import sys; from recsys_plugin.vision.encoder import ClipEncoder;"
        f"encoder = ClipEncoder({DEFAULT_ENCODER!r}); print(encoder.id, encoder.input_pixels, 'torch' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert printed.split() == ["ViT-B-32-quickgelu/openai@e6d1bd7789aa+half-crop", "224", "False"]


def test_leaving_out_the_padding_changes_no_text_vector(tiny):
    import torch

    clip = load_clip(tiny)
    for texts in (["a hat", "a striped dress for a child", ""], ["very " * 200]):
        with torch.inference_mode():
            expected = clip.model.encode_text(clip.tokenize(texts), normalize=True)
        np.testing.assert_allclose(ClipEncoder(tiny, "cpu").embed_texts(texts), expected, atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 70])
def test_photos_of_any_shape_and_number_give_unit_vectors(tiny, count):
    sizes = [(1, 1), (3000, 1), (1, 3000), (30, 50)] * 20
    vectors = ClipEncoder(tiny).embed_photos([Image.new("RGB", size, "teal") for size in sizes[:count]])

    assert (vectors.shape, vectors.dtype) == ((count, 32), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)


def test_a_tall_photo_is_half_cropped_and_padded_with_its_background():
    photo = Image.new("RGB", (100, 400), "navy")
    photo.paste("red", (25, 175, 75, 225))
    square = np.asarray(to_square(photo, 200))

    assert square[0, 0].tolist() == [0, 0, 128]
    assert (square[..., 0] == 255).sum() == 50 * 50


def test_a_folder_is_named_by_what_it_holds(tiny, tmp_path):
    copy = shutil.copytree(tiny, tmp_path / "copy")
    assert ClipEncoder(str(copy)).id == ClipEncoder(tiny).id

    with (copy / "open_clip_model.safetensors").open("ab") as weights:
        weights.write(b"0")
    assert ClipEncoder(str(copy)).id != ClipEncoder(tiny).id


def test_a_cached_hub_model_loads_without_the_hub(tiny, tmp_path, monkeypatch):
    repo = tmp_path / "models--shop--clip"
    shutil.copytree(tiny, repo / "snapshots" / ("a" * 40))
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("looked up a host"))

    np.testing.assert_equal(
        ClipEncoder("hf-hub:shop/clip").embed_texts(["hat"]), ClipEncoder(tiny).embed_texts(["hat"])
    )


@pytest.mark.parametrize("name", ["ViT-B-32", "ViT-B-32/", "ViT-B-32/nothing", "/no/such/folder"])
def test_a_name_without_known_weights_is_refused(name):
    with pytest.raises(ModelUnavailableError, match="neither a folder nor"):
        ClipEncoder(name).embed_texts(["hat"])


@pytest.mark.parametrize("weights", [None, b"damaged"])
def test_a_folder_without_sound_weights_is_refused(tiny, tmp_path, weights):
    shutil.copy(Path(tiny) / "open_clip_config.json", tmp_path)
    if weights:
        (tmp_path / "open_clip_model.safetensors").write_bytes(weights)

    with pytest.raises(ModelUnavailableError, match="RECSYS_ENCODER takes"):
        ClipEncoder(str(tmp_path)).embed_texts(["hat"])


def test_threads_share_one_load(tiny, monkeypatch):
    loads = []
    monkeypatch.setattr(torch_clip, "load_clip", lambda name: loads.append(name) or load_clip(name))
    encoder = ClipEncoder(tiny)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(encoder.embed_texts, [["hat"]] * 4))

    assert loads == [tiny]
