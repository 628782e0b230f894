"""SQLite plans without statistics, so a small catalog shows the plans that a large one gets."""

import re

from sqlalchemy import Engine, event

from tests.indexing.pipeline.stock import served
from tests.support.fake_encoder import photo

LARGE = "products|product_photos|photos|contents|vectors|thumbnails|changes|job_photos|job_problems|carried_files"


def test_no_statement_for_a_batch_walks_a_large_table(shop, file_server):
    statements = {}

    def note(_connection, _cursor, statement, parameters, _context, many):
        if " IN (?" in statement and "FROM jobs" not in statement:
            statements[statement] = parameters[0] if many else parameters

    feed = [
        *served(file_server, 70),
        {"id": "worn", "photo": photo(1, person=True)},
        {"id": "x", "image_link": "x.png"},
    ]
    event.listen(Engine, "before_cursor_execute", note)
    try:
        shop.ingest(feed)
        shop.ingest([{**row, "price": "1 EUR"} for row in feed[5:]], replace=True, refresh=True)
    finally:
        event.remove(Engine, "before_cursor_execute", note)

    walks = re.compile(rf"SCAN ({LARGE})\b|SEARCH ({LARGE}) .*\((stage|job_id|encoder_id)=\?\)")
    with shop.bench.database.read() as connection:
        steps = [
            (step.detail, statement)
            for statement, parameters in statements.items()
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
        ]
    assert len(statements) > 30
    assert [step for step in steps if walks.match(step[0])] == []
