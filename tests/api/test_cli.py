import json
import subprocess
import sys

from PIL import Image

from tests.recsys_plugin.vision.generated_models import SAMPLE_PHOTOS, fill_weights_folder
from tests.support.shop import COMMAND

ROWS = [
    {"id": "a", "age_group": "kids"},
    {"id": "b", "age_group": "kids", "title": "[bold]Plain[/bold]", "brand": "Acme"},
    {"id": "c", "age_group": "adult"},
]


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "--help"], capture_output=True, text=True, check=True
    )

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "similar" in run.stdout
    assert not imported & {"numpy", "sqlalchemy", "fastapi", "pydantic", "celery", "torch"}


def test_similar_prints_a_table_or_json(shop):
    shop.ingest(ROWS)

    table = shop.run("similar", "a", "--explain").stdout
    listing = json.loads(shop.run("similar", "c", "--age-band", "child", "--brand", "acme", "--json").stdout)

    assert "[bold]Plain[/bold]" in table
    assert "Made for another age: adult." in table
    assert [item["id"] for item in listing["items"]] == ["b"]


def test_an_error_is_one_line_and_a_status(shop):
    unknown = shop.run("similar", "nope", "--json")
    badly_set = shop.run("similar", "a", env=shop.environment | {"RECSYS_PEOPLE_PHOTOS": "some"})

    assert (unknown.returncode, json.loads(unknown.stdout)) == (1, {"error": "No product or style has the id 'nope'."})
    assert badly_set.stderr.startswith("Error: RECSYS_PEOPLE_PHOTOS: Input should be 'needed' or 'all'")


def test_tag_reads_each_photo_draws_it_and_reports_a_bad_one(make_shop, tmp_path):
    shop = make_shop(**fill_weights_folder(tmp_path, years=8, female=True))

    run = shop.run("tag", SAMPLE_PHOTOS / "bus.jpg", "missing.jpg", "--json", "--draw")

    good, bad = json.loads(run.stdout)
    assert [(person["age_band"], person["gender"], len(person["box"])) for person in good["people"]] == [
        ("child", "female", 4)
    ]
    with Image.open(shop.folder / "bus.tagged.jpg") as drawing:
        assert drawing.size == (810, 1080)
    assert (bad["error"], run.returncode) == ("no such file or directory", 1)


def test_the_first_start_makes_a_key_and_shows_it_once(make_shop):
    shop = make_shop(admin_key="")
    first, client = shop.start_server(stdout=subprocess.PIPE, text=True)
    key = next(line.strip() for line in first.stdout if "rp_admin_" in line)
    address = client.base_url
    assert "Cannot listen on 127.0.0.1" in shop.run("serve", "--port", address.port).stderr
    first.terminate()
    first.communicate()

    second, client = shop.start_server(stdout=subprocess.PIPE, text=True)

    assert client.get("/v1/jobs").status_code == 401
    assert client.get("/v1/jobs", headers={"Authorization": f"Bearer {key}"}).status_code == 200
    second.terminate()
    assert "rp_admin_" not in second.communicate()[0]


def test_the_demo_runs_the_real_models_from_start_to_end(make_shop):
    shop = make_shop(people_model="auto", database_url="postgresql://127.0.0.1:1/the-real-catalog")

    run = shop.run("demo", timeout=900)

    assert run.returncode == 0, run.stderr
    without, _, with_guard = run.stdout.partition("With the guard")
    assert "MB of models" in run.stdout.splitlines()[0]
    assert without.count("adult clothing") >= 3
    assert "adult clothing" not in with_guard
    assert with_guard.count("adult   male") == 2
    assert (shop.folder / "demo" / "guard.png").stat().st_size > 50_000
