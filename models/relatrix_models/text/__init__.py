"""Names, labels and descriptions: one tokeniser, text vectors, and the entities that read alike. See docs/text.md.

The names here load no PyTorch, so answering may import them. Jobs also use ``building`` and ``tower_training``.
"""

from typing import TYPE_CHECKING

from relatrix_models.lazy import load_on_demand
from relatrix_models.text.tokens import tokenize

if TYPE_CHECKING:
    from relatrix_models.text.corpus import Corpus, Halves
    from relatrix_models.text.entity_texts import EntityText, TextInput, name_as_words, sources_of, texts_of
    from relatrix_models.text.terms import words_by_hash
    from relatrix_models.text.towers import Towers, with_links
else:
    __getattr__ = load_on_demand(
        __name__,
        {
            "corpus": ["Corpus", "Halves"],
            "entity_texts": ["EntityText", "TextInput", "name_as_words", "sources_of", "texts_of"],
            "terms": ["words_by_hash"],
            "towers": ["Towers", "with_links"],
        },
    )

__all__ = [
    "Corpus",
    "EntityText",
    "Halves",
    "TextInput",
    "Towers",
    "name_as_words",
    "sources_of",
    "texts_of",
    "tokenize",
    "with_links",
    "words_by_hash",
]
