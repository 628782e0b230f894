"""A report as one HTML file that loads nothing else."""

import base64
import io
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image
from sqlalchemy import Connection

from recsys_plugin.catalog.contents import read_thumbnail
from recsys_plugin.catalog.styles import read_photo_states
from recsys_plugin.evaluation import wording
from recsys_plugin.evaluation.figures import percent
from recsys_plugin.evaluation.report import Report
from recsys_plugin.evaluation.trials import Setup

_THUMBNAIL_PIXELS = 200


def render_page(report: Report, connection: Connection) -> str:
    """The connection gives the thumbnails."""
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"percent": percent, "span": wording.span, "number": "{:,}".format}
    templates.globals |= {"thumbnail": cache(lambda id_: _thumbnail(connection, id_)), "wording": wording}
    date = datetime.fromtimestamp(report.created_at, UTC).astimezone()
    return templates.get_template("report.html").render(report=report, Setup=Setup, date=f"{date.day} {date:%B %Y}")


def _thumbnail(connection: Connection, product_id: str) -> str | None:
    """A data URL, or None if the product has gone since it was tested."""
    main = next(iter(read_photo_states(connection, product_id)), None)
    jpeg = main and main.content_hash and read_thumbnail(connection, main.content_hash)
    if not jpeg:
        return None
    photo, smaller = Image.open(io.BytesIO(jpeg)), io.BytesIO()
    photo.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    photo.save(smaller, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(smaller.getvalue()).decode()
