"""The right list, worked out row by row with no index."""

import numpy as np

from recsys_plugin.audience.attributes import SAME_GARMENT_BONUS
from recsys_plugin.audience.fit import Guard, Wearer
from recsys_plugin.catalog.styles import all_style_ids
from recsys_plugin.domain import Strictness
from recsys_plugin.search.block import Reader, read_block
from recsys_plugin.search.kinds import GARMENT, SAME_CATEGORY_BONUS
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place


class BruteForce:
    """Reads the whole catalog from the database when it is made."""

    def __init__(self, database):
        with database.read() as connection:
            style_ids = [style_id for batch in all_style_ids(connection) for style_id in batch]
            self.block = read_block(connection, style_ids, Reader.load(connection))
        segment = Segment(self.block)
        self.places = [Place(segment, row, variant) for variant, row in enumerate(segment.row_of_variant.tolist())]
        self.products = [place.product for place in self.places]
        self.vectors = self.block.vectors.astype(np.float32)

    def similar(self, product_id, limit=10, keep=lambda product: True, age_band=None, strictness=Strictness.STANDARD):
        """Each item's id and score."""
        block, viewed = self.block, self.places[[product.id for product in self.products].index(product_id)]
        wearer = viewed.wearer
        if age_band:
            months = wearer.months if wearer.age_band is age_band else None
            wearer = Wearer.certain({age_band}, None, "request", months).completed_by(wearer)
        verdicts = Guard((wearer,), strictness, beside_intimate=block.tags.intimate[viewed.row]).judge(block.tags)
        scores = self.vectors @ self.vectors[viewed.row] + verdicts.penalty
        garments, categories = block.attributes[:, GARMENT], block.rows.category
        scores += SAME_GARMENT_BONUS * ((garments == garments[viewed.row]) & (garments >= 0))
        scores += SAME_CATEGORY_BONUS * ((categories == categories[viewed.row]) & (categories != 0))

        rows, kept = np.array([place.row for place in self.places]), verdicts.kept & block.clues.has_vector
        order = np.lexsort((np.arange(len(rows)), -block.rows.style[rows], -scores[rows].round(5)))
        items, taken = [], viewed.identity()
        for variant in order[kept[rows[order]]].tolist():
            place, product = self.places[variant], self.products[variant]
            if product.in_stock and not product.adult and keep(product) and taken.isdisjoint(place.identity()):
                items.append((product.id, float(scores[place.row])))
                taken |= place.identity()
                if len(items) == limit:
                    break
        return items
