"""Refitting the shop's head from stored vectors and labels. Nothing is embedded again."""

from indexing.workbench import Workbench
from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import refit
from recsys_plugin.audience.prompts import PromptVectors, prompts_digest
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.catalog.heads import note_refit, publish_head
from recsys_plugin.catalog.leases import holding
from recsys_plugin.search.block import Reader
from recsys_plugin.search.examples import sample_examples

REFIT_LEASE = "refit"


def with_current_prompts(bench: Workbench, reader: Reader) -> Head:
    """The live head, or a new one if this release's prompts are not those that it was made from."""
    if reader.head.prompts.digest == prompts_digest():
        return reader.head
    return Head.zero_shot(PromptVectors.embed(bench.encoder(reader)))


def refit_head(bench: Workbench) -> None:
    """Refit if one is due, and publish the result unless it scores worse than the live head."""
    with holding(bench.database, REFIT_LEASE) as ours:
        with bench.database.read() as connection:
            began = shop_state(connection)
            reader = Reader.load(connection) if ours and began.refit_is_due else None
            if reader is None:
                return
            examples, style_count = sample_examples(connection, reader)
        head = refit(examples, with_current_prompts(bench, reader)).head
        with bench.database.write() as connection:
            if head is not reader.head and shop_state(connection).head_id == reader.head_id:
                publish_head(connection, reader.encoder.id, head.prompts.digest, head.to_bytes())
            note_refit(connection, began, style_count)
