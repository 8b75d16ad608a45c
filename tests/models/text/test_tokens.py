import pytest

from relatrix_models.text.tokens import distinct_words, tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("New_York, NY-10001", ["new", "york", "ny", "10001"]),
        ("Straße ｆｕｌｌ Cafe\u0301", ["strasse", "full", "café"]),
        ("हिन्दी किताब।", ["हिन्दी", "किताब"]),
        ("كِتَاب جديد", ["كِتَاب", "جديد"]),
        ("北京大学iPhone15", ["北", "京", "大", "学", "iphone15"]),
        ("東京のコーヒー", ["東", "京", "の", "コーヒー"]),
        ("서울 대학교", ["서울", "대학교"]),
        ("น้ำดี 5", ["น้ํา", "าดี", "5"]),
        ("❤️ —", []),
    ],
)
def test_every_script_is_split_into_words(text, tokens):
    assert tokenize(text) == tokens


def test_a_bag_of_words_keeps_ideographs_and_drops_lone_latin_letters():
    assert distinct_words("a red red 茶 cup of tea", limit=3) == ["red", "茶", "cup"]
