"""Short ways for tests to read a feed."""

import io
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

from indexing.feeds import Entry, FeedOptions, open_feed

SAMPLES = Path(__file__).parent / "samples"


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def read(content, **options):
    """The products by id, and the problems."""
    with open_feed(stream(content), FeedOptions(**options)) as feed:
        results = list(feed)
    entries = [result for result in results if isinstance(result, Entry)]
    products = {entry.product.id: entry.product for entry in entries}
    assert len(products) == len(entries)
    return products, [result for result in results if not isinstance(result, Entry)]


def clean(content, **options):
    """The products by id of a feed that has no problems."""
    products, problems = read(content, **options)
    assert problems == []
    return products


def workbook(*sheets, shared=()):
    """An .xlsx file. A sheet maps references such as "A1" to values; those in `shared` are stored once."""

    def cell(place, value):
        if value in shared:
            return f'<c r="{place}" t="s"><v>{shared.index(value)}</v></c>'
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbers = range(1, len(sheets) + 1)
    names = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    links = "".join(
        f'<Relationship Id="r{n}" Type="{office}/worksheet" Target="worksheets/s{n}.xml"/>' for n in numbers
    )
    root = f'<Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{names}</sheets></workbook>')
        texts = "".join(f"<si><t>{escape(text)}</t></si>" for text in shared)
        archive.writestr("xl/sharedStrings.xml", f"<sst>{texts}</sst>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for n, cells in zip(numbers, sheets, strict=True):
            rows = "".join(f"<row>{cell(*item)}</row>" for item in cells.items())
            archive.writestr(f"xl/worksheets/s{n}.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return file.getvalue()
