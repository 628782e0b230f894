import csv
import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexing.feeds import FeedCutOffError, open_feed
from recsys_plugin.errors import FeedError, InvalidInputError, TooLargeError
from tests.indexing.feeds.reading import SAMPLES, clean, read, sample, stream, workbook

HEADER = "id,title,image_link\n"
LONG = "x" * 100_000
ITEMS = "<rss><channel><item><id>1</id><image_link>a.jpg</image_link></item>"


@pytest.mark.parametrize("name", ["google.csv", "shopify.csv", "woocommerce.csv", "magento.csv"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_separators_titles_case_and_empty_rows_change_nothing(name, delimiter):
    header, *rows = csv.reader(io.StringIO(sample(name)))
    header = [column.upper() for column in header]
    file = io.StringIO()
    above = [["Products, spring; all"], [""] * len(header), header]
    csv.writer(file, delimiter=delimiter).writerows(
        [*above, rows[0], [], header, *rows[1:], [""] * len(header), ["Total", "", "12.50"]]
    )
    assert clean(file.getvalue()) == clean(sample(name))


@pytest.mark.parametrize(
    ("row", "cause", "product_id"),
    [
        ("2,Red, blue,b.jpg", "4 cells and the header 3", "2"),
        (",No id,b.jpg", "no id", None),
        ('2,"Open quote,b.jpg', "never closed", None),
        ("8.80609E+12,Rounded,b.jpg", "spreadsheet", None),
        ("2\0,Nul,b.jpg", "control character", None),
        ("2" * 256 + ",Long,b.jpg", "longer than 255", None),
    ],
)
@pytest.mark.parametrize("last_title", ["Last", '"Last, quoted"'])
def test_a_bad_row_costs_only_itself(row, cause, product_id, last_title):
    products, [problem] = read(f'{HEADER}1,"Two\nlines",a.jpg\n{row}\n3,Next,c.jpg\n4,{last_title},d.jpg\n')
    assert list(products) == ["1", "3", "4"]
    assert (problem.line, problem.product_id, problem.failed) == (4, product_id, True)
    assert cause in problem.cause


def test_unescaped_quotes_and_trimmed_rows_are_read():
    products = clean('id\ttitle\timage_link\tsize\n1\t"Best" tee\ta.jpg\n2\t5" heel\tb.jpg\tS\t\t\n')
    assert [(product.title, product.size) for product in products.values()] == [("Best tee", ""), ('5" heel', "S")]


def test_open_quotes_on_every_row_end_in_a_refusal():
    with pytest.raises(FeedError, match="Too many quotes"):
        read(HEADER + ("x" * 1000 + '","b\n') * 1000 + "1,A,a.jpg\n")


def test_a_bad_json_line_costs_only_itself():
    products, problems = read('{"id": 1}\n{"id": \n[2]\n{"id": 3}\n')
    assert (list(products), [problem.line for problem in problems]) == (["1", "3"], [2, 3])


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "1,A,a.jpg\n2,B",
        HEADER + '1,A,a.jpg\n2,"B\nmore',
        (HEADER + "1,A,a.jpg\n2,é").encode()[:-1],
        "Handle,Title,Variant SKU,Image Src\na,A,1,a.jpg\nb,B",
        gzip.compress((HEADER + "1,A,a.jpg\n").encode())[:-6],
        gzip.compress((ITEMS + "</channel></rss>").encode())[:-6],
        ITEMS,
        ITEMS + "<item><id>2</i",
        '{"id": 1}\n{"id": 2, "tit',
    ],
)
def test_a_cut_off_feed_gives_what_came_before_and_says_so(content):
    with open_feed(stream(content)) as feed:
        entries = iter(feed)
        assert next(entries).product.id == "1"
        with pytest.raises(FeedCutOffError, match="cut off"):
            next(entries)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("<!DOCTYPE html><html><br></html>", {}, "web page"),
        ("<catalog/>", {}, "<catalog>"),
        (ITEMS + "\n<item><id>A & B</id></item></channel></rss>", {}, "Line 2, column"),
        ('[{"id": 1}]', {}, "JSON Lines"),
        ("Nummer,Bild\n1,a.jpg\n", {}, "'Nummer', 'Bild'.*--map"),
        ((HEADER + "1,A,a.jpg\n2,Café,b.jpg\n").encode("cp1252"), {}, "Line 3 .*--encoding"),
        (HEADER, {"encoding": "rot13"}, "not an encoding"),
        (HEADER, {"columns": {"picture": "x"}}, "not a field"),
        (workbook({"A1": "id"})[:-40], {}, "cut off"),
        ('<!DOCTYPE rss [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><rss>&b;</rss>', {}, "entities"),
    ],
    ids=lambda value: str(value)[:20] if not isinstance(value, bytes) else "bytes",
)
def test_an_unreadable_file_gets_its_cause(content, options, message):
    with pytest.raises(FeedError, match=message):
        read(content, **options)


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(FeedError, match="No such file"), open_feed(tmp_path / "feed.csv"):
        pass
    with pytest.raises(FeedError, match="no photos"), open_feed(tmp_path):
        pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(HEADER.encode() + (b" " * 5000 + b"\n") * 10_000),
        lambda: HEADER + "x" * 9_000_000,
        lambda: "<rss><item><title>" + "x" * 9_000_000,
        lambda: "<rss>" + "<a>" * 500,
        lambda: "<rss><item>" + "<a>" * 500,
        lambda: workbook({"A1": "x" * 5_000_000}),
        lambda: workbook({"A1": "id", "Z900000": "far"}),
        lambda: workbook(dict.fromkeys((f"A{row}" for row in range(1, 6000)), LONG), shared=[LONG]),
    ],
)
def test_bombs_are_refused(make):
    with pytest.raises(TooLargeError):
        read(make())


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("id,description,image_link\n", "{0},{1},a.jpg\n", ""),
        ("Handle,Title,Image Src\n", "{0},{1},a.jpg\n", ""),
        ("<rss>", "<item><id>{0}</id><title>{1}</title></item>", "</rss>"),
    ],
)
def test_memory_stays_far_below_the_size_of_the_feed(start, row, end):
    file = stream(start + "".join(row.format(number, "word " * 1000) for number in range(1000)) + end)
    tracemalloc.start()
    try:
        with open_feed(file) as feed:
            assert sum(1 for _ in feed) == 1000
        assert tracemalloc.get_traced_memory()[1] < 1_500_000
    finally:
        tracemalloc.stop()


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(sorted(SAMPLES.iterdir())),
    st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 30), st.sampled_from(list(b'\0\r\n",;<>&=|/\xff9 ')))),
)
def test_damage_never_raises_anything_but_our_errors(path, edits):
    data = path.read_bytes()
    for place, length, byte in edits:
        data = data[:place] + bytes([byte]) + data[place + length :]
    try:
        with open_feed(stream(data)) as feed:
            assert "\\x00" not in repr([getattr(result, "product", None) for result in feed])
    except InvalidInputError:
        pass
