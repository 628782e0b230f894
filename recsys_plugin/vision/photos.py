"""Bytes to the picture that a browser would show. Nothing here touches the disk."""

import struct
from contextlib import suppress
from functools import cache, lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from recsys_plugin.errors import PhotoError

MAX_PHOTO_BYTES = 40_000_000
MAX_PHOTO_PIXELS = 80_000_000
THUMBNAIL_PIXELS = 320

_FORMAT_ADVICE = "use JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP"
_TOO_MANY_PIXELS = f"The photo has more than {MAX_PHOTO_PIXELS // 1_000_000} megapixels; scale it down."
_DAMAGED = "The photo is cut off or damaged; save or upload it again."

# What Pillow's and libheif's parsers raise on malformed data.
_PARSER_ERRORS = (OSError, ValueError, SyntaxError, RuntimeError, EOFError, TypeError, OverflowError, struct.error)


def decode_photo(data: bytes, *, min_side_pixels: int | None = None) -> Image.Image:
    """The photo's first frame as upright sRGB on white, without its metadata. Safe to call from any thread.

    With `min_side_pixels`, a large photo comes back smaller, which is faster, but its shorter side stays at least
    that long. Raises `PhotoError` with the cause.
    """
    if not data:
        raise PhotoError("The photo is empty (0 bytes).")
    if len(data) > MAX_PHOTO_BYTES:
        raise PhotoError(f"The photo is larger than {MAX_PHOTO_BYTES // 1_000_000} MB; scale it down.")
    try:
        photo = _pixels(data, min_side_pixels)
    except UnidentifiedImageError:
        raise PhotoError(_why_unreadable(data)) from None
    except Image.DecompressionBombError:
        raise PhotoError(_TOO_MANY_PIXELS) from None
    except _PARSER_ERRORS as error:
        raise PhotoError(_DAMAGED) from error
    photo.info = {}
    return photo


def thumbnail(photo: Image.Image) -> bytes:
    """A JPEG whose longer side is at most `THUMBNAIL_PIXELS`."""
    scale = min(1.0, THUMBNAIL_PIXELS / max(photo.size))
    size = (max(1, round(photo.width * scale)), max(1, round(photo.height * scale)))
    jpeg = BytesIO()
    photo.resize(size, Image.Resampling.BILINEAR, reducing_gap=2.0).save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()


@cache
def _formats() -> tuple[str, ...]:
    """Pillow reads many more, but some of those start other programs or are seldom audited."""
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")


def _pixels(data: bytes, min_side_pixels: int | None) -> Image.Image:
    photo: Image.Image = Image.open(BytesIO(data), formats=_formats())
    if photo.width * photo.height > MAX_PHOTO_PIXELS:
        raise PhotoError(_TOO_MANY_PIXELS)
    if min_side_pixels:
        photo.draft(None, (min_side_pixels, min_side_pixels))
    photo.load()
    with suppress(*_PARSER_ERRORS):  # a browser shows a photo whose EXIF is broken
        ImageOps.exif_transpose(photo, in_place=True)
    profile = photo.info.get("icc_profile")
    photo = _eight_bit(photo)
    if min_side_pixels and (factor := min(photo.size) // min_side_pixels) > 1:
        photo = photo.reduce(factor)
    return _srgb_on_white(photo, profile)


def _eight_bit(photo: Image.Image) -> Image.Image:
    """The photo in L, LA, RGB, RGBA or CMYK."""
    if photo.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white or black
        values = np.asarray(photo)
        levels = np.nan_to_num(values) * 255 if photo.mode == "F" else values >> 8
        grey = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if "transparency" in photo.info:
            grey.putalpha(Image.fromarray(values != photo.info["transparency"]))
        return grey
    if photo.has_transparency_data:
        mode = "LA" if photo.mode in ("L", "LA") else "RGBA"
    else:
        mode = photo.mode if photo.mode in ("L", "CMYK") else "RGB"
    return photo if photo.mode == mode else photo.convert(mode)


def _srgb_on_white(photo: Image.Image, profile: object) -> Image.Image:
    alpha = photo.getchannel("A") if photo.mode.endswith("A") else None
    if alpha is not None:
        photo = photo.convert(photo.mode.removesuffix("A"))
    transform = _srgb_transform(profile, photo.mode) if isinstance(profile, bytes) else None
    colours = transform.apply(photo) if transform else photo.convert("RGB")
    return colours if alpha is None else Image.composite(colours, Image.new("RGB", photo.size, "white"), alpha)


@lru_cache(maxsize=4)  # a shop's photos share a few profiles, and a transform is slow to build
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that changes nothing, and for a broken one, which a browser ignores too."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (ImageCms.PyCMSError, *_PARSER_ERRORS):
        return None


def _why_unreadable(data: bytes) -> str:
    start = data[:2048].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "This is an HTML page, not a photo; link to the image file itself, and check that it needs no login."
    if b"<svg" in start:
        return f"This is an SVG drawing, not a photo; {_FORMAT_ADVICE}."
    if any((accepts := Image.OPEN[name][1]) and accepts(data[:16]) for name in _formats()):
        return _DAMAGED
    return f"This is not a photo in a format that can be read; {_FORMAT_ADVICE}."
