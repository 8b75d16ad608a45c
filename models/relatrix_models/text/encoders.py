"""From texts to vectors: by a pretrained sentence encoder or, lacking one, by their words and letters."""

import json
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from relatrix_models.data.graph import Floats, Ids
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.text.corpus import unit
from relatrix_models.text.words import key, pieces, stem, words

MOST_TOKENS = 128
_TOKENS_AT_ONCE = {"cpu": 768, "cuda": 65_536}
_TEXTS_AT_ONCE = 4096  # for the tokenizer, which keeps far more of each token than its number
_POOLING = "1_Pooling/config.json"
_SPELLING_WIDTH = 256
_SPELLING_PLACES = 2  # that each term adds to, so that two terms seldom collide in full


def by_spelling(texts: Sequence[str]) -> Floats:
    """A random projection of the words, and of their runs of letters at half the weight."""
    vectors = np.zeros((len(texts), _SPELLING_WIDTH), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for terms, weight in (({stem(word) for word in words(text)}, 1), (set(pieces(text)), 0.5)):
            keys = np.array([key(term) for term in terms], dtype=np.int64)
            for bits in (keys >> 9 * turn for turn in range(_SPELLING_PLACES)):
                np.add.at(vector, bits % _SPELLING_WIDTH, weight * (2 * (bits >> 8 & 1) - 1))
    return unit(vectors)


class Pretrained:
    """``name`` is a model of the Hugging Face hub, or a folder. Neither code nor pickles are loaded from it."""

    def __init__(self, name: str, device: str, downloading: Callable[[float], None]) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        folder = Path(name) if Path(name).is_dir() else fetch(name, downloading)
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32)
        self._model, self._device = model.to(device), device
        pooling = folder / _POOLING
        self._by_first_token = pooling.exists() and json.loads(pooling.read_text()).get("pooling_mode_cls_token")

    def __call__(self, texts: Sequence[str], report: Callable[[float], None] = lambda done: None) -> Floats:
        """Only texts of one length share a batch, so nothing is padded."""
        import torch

        parts = (list(texts[first : first + _TEXTS_AT_ONCE]) for first in range(0, len(texts), _TEXTS_AT_ONCE))
        tokenized = (self._tokenizer(part, truncation=True, max_length=MOST_TOKENS) for part in parts)
        tokens = [some for part in tokenized for some in part["input_ids"]]
        lengths, done = np.array([len(some) for some in tokens]), count()
        batches = [
            batch
            for length, many in zip(*np.unique(lengths, return_counts=True), strict=True)
            for batch in np.array_split(
                np.flatnonzero(lengths == length), many * length // _TOKENS_AT_ONCE[self._device] + 1
            )
        ]

        def encode(batch: Ids) -> Floats:
            report(next(done) / len(batches))
            torch.set_num_threads(1)
            with torch.inference_mode():
                ids = torch.tensor([tokens[place] for place in batch], device=self._device)
                states = self._model(input_ids=ids).last_hidden_state
                return np.asarray((states[:, 0] if self._by_first_token else states.mean(dim=1)).cpu())

        return unit(np.concatenate(in_parallel(encode, batches))[np.concatenate(batches).argsort()])


def fetch(name: str, report: Callable[[float], None] = lambda done: None) -> Path:
    """The model's folder in the hub's cache. Once it is there, the network is never asked again."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, *_: object, **__: object) -> None:
            if self.unit == "B" and self.total:
                report(self.n / self.total)

    needed = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    cached = [try_to_load_from_cache(name, file) for file in needed]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    return Path(snapshot_download(name, allow_patterns=[*needed, _POOLING], tqdm_class=Bar))
