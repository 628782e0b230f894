import pytest

from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.audience.stated import read_stated
from recsys_plugin.domain import Product
from recsys_plugin.errors import InvalidInputError

SHOP_WORDS = """
ignore = ["lost girls", "kids"]
years = ["anni"]

[words]
"child female" = ["Bambina", "dziewczęc*"]

[fields]
adult = ["grown-up"]
"""


def test_a_shop_adds_words_and_neutralises_shipped_ones(tmp_path):
    (tmp_path / "Shop.TOML").write_text(SHOP_WORDS, encoding="utf-8-sig")
    lexicon = load_lexicon(tmp_path)

    def bands(**fields):
        return read_stated(Product("1", "1", **fields), lexicon).age_bands

    assert bands(title="Abito bambina") == bands(title="Kurtka dziewczęca") == bands(size="6 anni") == {"child"}
    assert bands(age_group="Grown up") == {"adult"}
    assert bands(title="Lost Girls tee") == bands(title="Kids tee") == set()
    assert bands(age_group="kids") == {"child"}
    assert lexicon.digest != load_lexicon().digest


def test_the_digest_follows_the_words_alone(tmp_path):
    (tmp_path / "shop.toml").write_text("# nothing yet\n")
    assert load_lexicon(tmp_path).digest == load_lexicon().digest


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"ignore = [", "cannot be read as TOML"),
        ('ignore = ["bébé"]'.encode("latin-1"), "UTF-8"),
        (b'ignored = ["x"]', "neither one of the lists"),
        (b'ignore = "x"', "must be a list"),
        (b'[words]\nchild = ["x", ""]', "must be a list"),
        (b'[words]\nkid = ["x"]', "Combine: baby, child"),
        (b'[words]\nignore = ["x"]', "above the first"),
    ],
)
def test_a_bad_file_is_named_with_its_fix(tmp_path, content, advice):
    (tmp_path / "shop.toml").write_bytes(content)
    with pytest.raises(InvalidInputError, match=f"shop.toml.*{advice}"):
        load_lexicon(tmp_path)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="RECSYS_LEXICON_FOLDER"):
        load_lexicon(tmp_path / "missing")
