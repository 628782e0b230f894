"""A photo with its people marked."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from recsys_plugin.domain import AgeBand, Box, Person
from recsys_plugin.vision.detections import iou

_COLOURS = {AgeBand.BABY: "#c2255c", AgeBand.CHILD: "#d9480f", AgeBand.TEEN: "#2b8a3e", AgeBand.ADULT: "#1864ab"}


def draw_people(photo: Image.Image, people: Sequence[Person]) -> Image.Image:
    """A copy of the photo with a box for each person, coloured by age band and numbered in the order given."""
    drawn = photo.copy()
    pen = ImageDraw.Draw(drawn)
    text_pixels = max(11, round(sum(photo.size) / 100))
    line_pixels = max(2, text_pixels // 6)
    whole = (0, 0, photo.width - 1, photo.height - 1)
    for person in people:
        pen.rectangle(person.box or whole, outline=_COLOURS[person.age_band], width=line_pixels)
        if person.face_box:
            pen.rectangle(person.face_box, outline=_COLOURS[person.age_band], width=line_pixels // 2)
    font = ImageFont.load_default(text_pixels)
    labels: list[Box] = []
    for number, person in enumerate(people, 1):  # after every box, so that no line crosses a label
        text = f"{number}  {person.age_band}, {person.gender}, {person.age:.0f}"
        size = (round(pen.textlength(text, font)) + text_pixels, round(1.5 * text_pixels))
        left, top, right, bottom = label = _place(size, person.box or whole, photo.width, labels)
        labels.append(label)
        pen.rectangle(label, fill=_COLOURS[person.age_band])
        pen.text(((left + right) / 2, (top + bottom) / 2), text, fill="white", font=font, anchor="mm")
    return drawn


def _place(size: tuple[int, int], box: Box, photo_width: int, taken: Sequence[Box]) -> Box:
    """A spot for a label: on the box's top left corner, inside the photo, and clear of earlier labels."""
    width, height = size
    left, top = max(0, min(box[0], photo_width - width)), max(0, box[1] - height)
    step = -(height + 2)  # upwards while there is room, since the face is below
    while any(iou((left, top, left + width, top + height), other) for other in taken):
        if top + step < 0:
            step = -step
        top += step
    return left, top, left + width, top + height
