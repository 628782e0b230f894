import pytest
from sqlalchemy import select, update

from indexing.ingestion import finish_job
from indexing.pipeline.retagging import queue_retag
from recsys_plugin.audience.prompts import prompts_digest
from recsys_plugin.catalog import tables
from recsys_plugin.errors import ModelUnavailableError
from recsys_plugin.vision import people
from tests.indexing.pipeline.stock import read
from tests.support.fake_encoder import photo

ROWS = [
    {"id": "open", "photo": photo(1, person=True)},
    {"id": "stated", "photo": photo(2, person=True), "age_group": "adult", "gender": "female"},
    {"id": "flat", "photo": photo(3)},
]


@pytest.fixture(scope="module")
def mivolo(tmp_path_factory):
    from tests.recsys_plugin.vision.generated_models import fill_weights_folder

    return fill_weights_folder(tmp_path_factory.mktemp("weights"), years=8, female=True)


@pytest.fixture
def no_hub(monkeypatch):
    def refuse(weights, _):
        raise ModelUnavailableError(f"Cannot download {weights.repo}.")

    monkeypatch.setattr(people, "fetch", refuse)


def read_by(shop):
    """The people model of each product's photo."""
    contents, products = tables.contents.c, tables.products.c
    found = read(shop, select(products.id, contents.people_model).where(contents.hash == products.content_hash))
    return {id_: model.partition("-")[0] for id_, model in found if model}


def retag(shop):
    return finish_job(shop.bench, queue_retag(shop.bench))


def test_people_are_read_only_where_someone_shows_and_the_audience_is_open(shop_on_each_database):
    shop = shop_on_each_database
    shop.ingest(ROWS)
    assert read_by(shop) == {"open": "clip"}

    shop.ingest([{**ROWS[1], "gender": ""}])
    assert read_by(shop) == {"open": "clip", "stated": "clip"}


def test_a_setting_reads_every_photo(make_shop):
    shop = make_shop(people_photos="all")
    shop.ingest(ROWS)
    assert read_by(shop).keys() == {"open", "stated", "flat"}


def test_mivolo_tags_at_ingest(make_shop, mivolo):
    shop = make_shop(**mivolo)
    summary = shop.ingest(ROWS)

    details = shop.recommender.product("open")
    assert (read_by(shop), summary.people_model[:6], summary.notices) == ({"open": "mivolo"}, "mivolo", [])
    assert details.sightings[0].people[0].age == pytest.approx(8, abs=1)
    assert (details.audience.gender, details.audience.gender_evidence) == ("female", "person")


def test_asking_for_mivolo_fails_without_it(make_shop, no_hub):
    with pytest.raises(ModelUnavailableError, match="RECSYS_WEIGHTS_FOLDER"):
        make_shop(people_model="mivolo").ingest(ROWS)


def test_the_fallback_is_announced_and_retag_upgrades_from_it_but_never_back(make_shop, postgresql, mivolo, no_hub):
    database = {"database_url": postgresql.new_database()}
    offline, equipped = make_shop(people_model="auto", **database), make_shop(**mivolo, **database)
    summary = offline.ingest(ROWS)
    assert (summary.people_model, "not MiVOLO" in summary.notices[0]) == ("clip", True)
    for path in offline.folder.glob("*.png"):
        path.unlink()

    upgrade = retag(equipped)

    assert (upgrade.photos, upgrade.problems, upgrade.notices, equipped.encoder.embedded) == (1, [], [], 0)
    assert (retag(equipped).photos, retag(offline).photos, read_by(offline)) == (0, 0, {"open": "mivolo"})


def test_retag_applies_new_words_and_leaves_the_next_feed_nothing_to_do(make_shop, tmp_path):
    before, feed = make_shop(), [{"id": "a", "title": "Zwergenhose", "photo": photo(1, young=-1)}, {"id": "b"}]
    before.ingest(feed)
    assert before.recommender.product("a").audience.age_band == "adult"
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "ours.toml").write_text('[words]\nchild = ["zwergenhose"]\n')
    after = make_shop(home=before.settings.home, lexicon_folder=tmp_path / "words")
    after.folder = before.folder

    summary = retag(after)

    assert (summary.products, summary.changed, after.encoder.embedded) == (2, 1, 0)
    assert before.recommender.product("a").audience.age_band == "child"
    assert after.ingest(feed).unchanged == 2


def test_retag_applies_new_prompts_to_the_head_and_to_who_is_shown(shop, monkeypatch):
    from recsys_plugin.audience import prompts

    with monkeypatch.context() as patch:
        patch.setattr(prompts, "prompts_digest", lambda: "an earlier release")
        patch.setattr("indexing.pipeline.refitting.prompts_digest", lambda: "an earlier release")
        shop.ingest(ROWS)
    with shop.bench.database.write() as connection:
        connection.execute(update(tables.contents).values(shows_person=False, people=None, people_model=None))

    retag(shop)

    assert read(shop, select(tables.heads.c.prompts_digest)) == [(prompts_digest(),)]
    assert (read_by(shop), shop.encoder.embedded) == ({"open": "clip"}, 3)
