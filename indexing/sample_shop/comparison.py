"""The picture that sets a product's plain look-alikes beside the guarded ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, ImageOps

_SCALE = 2  # drawn larger and reduced, for smooth corners
_WIDTH, _HEIGHT, _MARGIN = 1400, 632, 36
_COLUMNS, _CARD, _GAP, _VIEWED = 6, 160, 12, 256
_ROW_LEFT = _WIDTH - _MARGIN - _COLUMNS * _CARD - (_COLUMNS - 1) * _GAP
_ROW_TOPS = (34, 338)
_PAPER, _TEXT, _RULE = "#ffffff", "#1c2230", "#e4e2de"
_WRONG, _RIGHT = "#c9302c", "#1d7a4f"


@dataclass(frozen=True, slots=True)
class Card:
    """One product in the picture."""

    photo: Image.Image
    title: str
    audience: str  # as it is to be shown, such as "adult, male"
    mismatch: bool


def comparison_picture(viewed: Card, without_guard: Sequence[Card], with_guard: Sequence[Card]) -> Image.Image:
    """The viewed product, and the first six of each list with their mismatches marked."""
    page = _Page()
    page.text((_MARGIN, 150), "A shopper looks at", 22, bold=True)
    page.card(viewed, _MARGIN, 190, _VIEWED, _TEXT)
    page.box((_ROW_LEFT - 26, _MARGIN, _ROW_LEFT - 25, _HEIGHT - _MARGIN), 0, fill=_RULE)
    rows = (("Plain visual search", without_guard[:_COLUMNS]), ("With the audience guard", with_guard[:_COLUMNS]))
    for top, (heading, cards) in zip(_ROW_TOPS, rows, strict=True):
        wrong = sum(card.mismatch for card in cards)
        verdict = f"{wrong} of {len(cards)} are for someone else" if wrong else f"all {len(cards)} suit the audience"
        end = page.text((_ROW_LEFT, top), heading, 22, bold=True)
        page.text((end + 14, top + 4), verdict if cards else "nothing to show", 18, _WRONG if wrong else _RIGHT)
        for column, card in enumerate(cards):
            page.card(card, _ROW_LEFT + column * (_CARD + _GAP), top + 40, _CARD, _WRONG if card.mismatch else _RIGHT)
    return page.image.reduce(_SCALE)


class _Page:
    """Draws in the finished picture's pixels."""

    def __init__(self) -> None:
        self.image = Image.new("RGB", (_WIDTH * _SCALE, _HEIGHT * _SCALE), _PAPER)
        self._pen = ImageDraw.Draw(self.image)

    def card(self, card: Card, left: int, top: int, size: int, colour: str) -> None:
        photo = ImageOps.pad(card.photo.convert("RGB"), (size * _SCALE,) * 2, Image.Resampling.LANCZOS, _PAPER)
        corners = Image.new("L", photo.size)
        ImageDraw.Draw(corners).rounded_rectangle((0, 0, *photo.size), 12 * _SCALE, fill=255)
        self.image.paste(photo, (left * _SCALE, top * _SCALE), corners)
        if card.mismatch:
            self.box((left, top, left + size, top + size), 12, outline=_WRONG)
            self._cross(left + size - 19, top + 19)
        points = 14 if size == _CARD else 18
        self.text((left + 2, top + size + 9), self._fitted(card.title, points, size - 4), points)
        audience, pill_top = self._fitted(card.audience, points, size - 20), top + size + points + 19
        self.box((left, pill_top, left + self._width(audience, points) + 20, pill_top + points + 11), 12, fill=colour)
        self.text((left + 10, pill_top + 3), audience, points, _PAPER)

    def box(
        self, box: tuple[float, float, float, float], radius: int, fill: str | None = None, outline: str | None = None
    ) -> None:
        self._pen.rounded_rectangle([edge * _SCALE for edge in box], radius * _SCALE, fill, outline, 3 * _SCALE)

    def text(
        self, at: tuple[float, float], text: str, points: int, colour: str = _TEXT, *, bold: bool = False
    ) -> float:
        """Write a line and return where it ends."""
        font = ImageFont.load_default(points * _SCALE)
        self._pen.text((at[0] * _SCALE, at[1] * _SCALE), text, colour, font, stroke_width=0.8 if bold else 0.2)
        return at[0] + self._width(text, points)

    def _cross(self, x: int, y: int) -> None:
        self._pen.circle((x * _SCALE, y * _SCALE), 11 * _SCALE, fill=_WRONG)
        for slope in (4, -4):
            self._pen.line([edge * _SCALE for edge in (x - 4, y - slope, x + 4, y + slope)], _PAPER, 2 * _SCALE)

    def _width(self, text: str, points: int) -> float:
        return ImageFont.load_default(points * _SCALE).getlength(text) / _SCALE

    def _fitted(self, text: str, points: int, width: int) -> str:
        text = " ".join(text.split())[:80]
        while self._width(text, points) > width:
            text = text.removesuffix("...")[:-1].rstrip() + "..."
        return text
