import struct
import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from recsys_plugin.errors import PhotoError
from recsys_plugin.vision.photos import MAX_PHOTO_BYTES, decode_photo, thumbnail

FORMATS = ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF"]
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def saved(image, file_format, **options):
    file = BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def red_over_blue(size=(64, 32)):
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0], size[1] // 2))
    return image


def colour(photo, at=(2, 2)):
    assert photo.mode == "RGB"
    return pytest.approx(photo.getpixel(at), abs=8)


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_format_decodes(file_format):
    photo = decode_photo(saved(red_over_blue(), file_format))
    assert (photo.size, colour(photo), colour(photo, (2, 30))) == ((64, 32), RED, BLUE)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_photo_is_turned_upright_once_and_loses_its_metadata(file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo = decode_photo(saved(red_over_blue(), file_format, exif=exif))
    assert (photo.size, colour(photo), colour(photo, (30, 2))) == ((32, 64), BLUE, RED)
    assert not photo.getexif()


def test_a_phones_heic_is_turned_upright():
    data = Path(__file__).with_name("turned.heic").read_bytes()  # `red_over_blue` with orientation 6
    photo = decode_photo(data, min_side_pixels=32)
    assert (photo.size, colour(photo), colour(photo, (30, 2))) == ((32, 64), BLUE, RED)
    with pytest.raises(PhotoError, match="cut off"):
        decode_photo(data[:-40])


@pytest.mark.parametrize(
    ("image", "file_format", "options", "expected"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", {}, WHITE),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 128)), "WEBP", {}, (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 0)), "PNG", {}, WHITE),
        (Image.new("RGB", (8, 8), RED), "PNG", {"transparency": RED}, WHITE),
        (Image.new("P", (8, 8), RED), "GIF", {"transparency": 0}, WHITE),
        (Image.new("P", (8, 8), RED), "PNG", {}, RED),
        (Image.new("1", (8, 8), 1), "PNG", {}, WHITE),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", {}, RED),
        (Image.new("I;16", (8, 8), 0x8000), "PNG", {}, (128, 128, 128)),
        (Image.new("I;16", (8, 8), 0x8000), "PNG", {"transparency": 0x8000}, WHITE),
        (Image.new("I;16B", (8, 8), 0x4040), "TIFF", {}, (64, 64, 64)),
        (Image.new("F", (8, 8), 0.5), "TIFF", {}, (128, 128, 128)),
        (Image.new("RGB", (8, 8), RED), "GIF", {"append_images": [Image.new("RGB", (8, 8), BLUE)]}, RED),
        (Image.new("RGB", (8, 8), RED), "JPEG", {"icc_profile": b"broken", "exif": b"Exif\0\0broken"}, RED),
    ],
)
@pytest.mark.parametrize("min_side_pixels", [None, 4])
def test_colours_are_those_that_a_browser_shows(image, file_format, options, expected, min_side_pixels):
    assert colour(decode_photo(saved(image, file_format, **options), min_side_pixels=min_side_pixels)) == expected


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "BGR ".encode("utf-16-be"))
    assert colour(decode_photo(saved(Image.new("RGB", (8, 8), RED), "PNG", icc_profile=swapped))) == BLUE


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize(("size", "shorter"), [((1800, 1000), 250), ((447, 900), 447), ((100, 50), 50)])
def test_a_smaller_decode_keeps_the_shorter_side(file_format, size, shorter):
    assert min(decode_photo(saved(red_over_blue(size), file_format), min_side_pixels=224).size) == shorter


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><title>Not found</title><svg/>", "HTML page"),
        (b'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (saved(red_over_blue(), "PPM"), "not a photo in a format"),
        (saved(red_over_blue(), "EPS"), "not a photo in a format"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "cut off"),
    ],
    ids=range(6),
)
def test_what_is_not_a_photo_is_refused_with_its_cause(data, cause):
    with pytest.raises(PhotoError, match=cause):
        decode_photo(data)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_cut_off_photo_is_refused(file_format):
    data = saved(Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)), file_format)
    with pytest.raises(PhotoError, match="cut off"):
        decode_photo(data[: len(data) // 2])


def test_too_many_bytes_are_refused():
    with pytest.raises(PhotoError, match="larger than 40 MB"):
        decode_photo(bytes(MAX_PHOTO_BYTES + 1))


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = saved(red_over_blue(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(PhotoError, match="megapixels"):
        decode_photo(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(FORMATS), st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=4))
def test_a_damaged_file_decodes_or_raises_our_error(file_format, changes):
    data = bytearray(saved(red_over_blue(), file_format))
    for at, value in changes.items():
        data[at % len(data)] = value
    with suppress(PhotoError):
        assert decode_photo(bytes(data), min_side_pixels=8).mode == "RGB"


@pytest.mark.parametrize(("size", "small"), [((1000, 2000), (160, 320)), ((64, 32), (64, 32)), ((5000, 2), (320, 1))])
def test_a_thumbnail_is_a_small_jpeg(size, small):
    image = Image.open(BytesIO(thumbnail(red_over_blue(size))))
    assert (image.format, image.size) == ("JPEG", small)
