"""From texts to vectors of unit length: by a pretrained sentence encoder or, lacking one, by hashing their terms."""

import itertools
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from relatrix_models.data.graph import Floats, Ids
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.text.corpus import normalize_rows
from relatrix_models.text.terms import character_ngrams, hash_term, stem
from relatrix_models.text.tokens import tokenize

# It is told the fraction done. It may raise an exception, to stop the work.
Report = Callable[[float], None]

_MOST_TOKENS = 128  # the default encoder was trained on no more
_TOKENS_A_BATCH = {"cpu": 768, "cuda": 65_536}  # on a CPU, a larger batch falls out of the cache
_TEXTS_AT_ONCE = 4096  # for the tokenizer, which keeps far more of each token than its number

_MODEL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_POOLING_FILE = "1_Pooling/config.json"  # a model that is not from sentence-transformers has none
# Earlier releases of sentence-transformers wrote a flag for each mode, and joined the modes in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}

# Stored models hold vectors that were made with these.
_SPELLING_WIDTH = 256
_HASHES_A_TERM = 2  # each term adds to two dimensions, so that two terms seldom collide in full
_NGRAM_WEIGHT = 0.5  # beside a word's 1


def _report_to_nobody(fraction: float) -> None:
    pass


def encode_by_spelling(texts: Sequence[str], report: Report = _report_to_nobody) -> Floats:
    """(texts, 256): signed feature hashing of each text's word stems and character n-grams."""
    vectors = np.zeros((len(texts), _SPELLING_WIDTH), dtype=np.float32)
    for row, text in enumerate(texts):
        if row and row % _TEXTS_AT_ONCE == 0:
            report(row / len(texts))
        _add_hashed(vectors[row], {stem(word) for word in tokenize(text)}, 1)
        _add_hashed(vectors[row], set(character_ngrams(text)), _NGRAM_WEIGHT)
    return normalize_rows(vectors)


def _add_hashed(vector: Floats, terms: set[str], weight: float) -> None:
    """Each term's hash is read as digits, which give a dimension and a sign in turn."""
    digits = np.array([hash_term(term) for term in terms], dtype=np.int64)
    for _ in range(_HASHES_A_TERM):
        digits, dimensions = np.divmod(digits, _SPELLING_WIDTH)
        digits, is_positive = np.divmod(digits, 2)
        np.add.at(vector, dimensions, np.where(is_positive, weight, -weight))


class PretrainedEncoder:
    """``name`` is a model of the Hugging Face hub, or a folder. Neither code nor pickles are loaded from it."""

    def __init__(self, name: str, device: str, report_download: Report) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        folder = Path(name) if Path(name).is_dir() else fetch(name, report_download)
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32)
        self._model = model.to(device)
        self._device = device
        self._pooling_modes = read_pooling_modes(folder)

    def __call__(self, texts: Sequence[str], report: Report = _report_to_nobody) -> Floats:
        """(texts, width)."""
        import torch

        token_ids: list[list[int]] = []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            report(0)
            part = list(texts[first : first + _TEXTS_AT_ONCE])
            token_ids += self._tokenizer(part, truncation=True, max_length=_MOST_TOKENS)["input_ids"]
        batches = _batches_of_one_length(np.array([len(ids) for ids in token_ids]), _TOKENS_A_BATCH[self._device])
        started_batches = itertools.count()

        def encode(batch: Ids) -> Floats:
            report(next(started_batches) / len(batches))
            torch.set_num_threads(1)
            with torch.inference_mode():
                inputs = torch.tensor([token_ids[row] for row in batch], device=self._device)
                states = np.asarray(self._model(input_ids=inputs).last_hidden_state.cpu())
            return np.hstack([pool(states, mode) for mode in self._pooling_modes])

        vectors = np.concatenate(in_parallel(encode, batches))
        return normalize_rows(vectors[np.concatenate(batches).argsort()])


def _batches_of_one_length(lengths: Ids, tokens_a_batch: int) -> list[Ids]:
    """The texts' positions, in batches that need no padding."""
    batches: list[Ids] = []
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        batches += np.array_split(rows, len(rows) * length // tokens_a_batch + 1)
    return batches


def read_pooling_modes(folder: Path) -> list[str]:
    """How a model's token vectors become one, as sentence-transformers names it. Several modes are concatenated."""
    path = folder / _POOLING_FILE
    config: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
    modes = config.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)] or "mean"
    return [modes] if isinstance(modes, str) else list(modes)


def pool(states: Floats, mode: str) -> Floats:
    """From (texts, tokens, width), with no padding, to (texts, width). Raises ``ValueError`` for an unknown mode."""
    tokens = states.shape[1]
    pooled: Floats
    match mode:
        case "mean":
            pooled = states.mean(axis=1)
        case "cls":
            pooled = states[:, 0]
        case "lasttoken":
            pooled = states[:, -1]
        case "max":
            pooled = states.max(axis=1)
        case "mean_sqrt_len_tokens":
            pooled = states.sum(axis=1) / tokens**0.5
        case "weightedmean":
            pooled = np.average(states, axis=1, weights=np.arange(1, tokens + 1, dtype=np.float32))
        case _:
            raise ValueError(f"{_POOLING_FILE} names the unknown pooling mode {mode!r}.")
    return pooled


def fetch(name: str, report: Report = _report_to_nobody) -> Path:
    """A hub model's folder in the local cache. Once all its files are there, the network is never asked again.

    Raises ``OSError`` if some are missing and the hub cannot be reached.
    """
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from tqdm import tqdm

    paths = [try_to_load_from_cache(name, file) for file in _MODEL_FILES]
    # The cache also records that a model has no such file. None means that the hub was never asked.
    pooling_is_known = try_to_load_from_cache(name, _POOLING_FILE) is not None
    if pooling_is_known and all(isinstance(path, str) for path in paths):
        return Path(str(paths[0])).parent

    class ReportingBar(tqdm):  # type: ignore[misc]
        def display(self, *_: object, **__: object) -> None:
            if self.unit == "B" and self.total:
                report(self.n / self.total)

    folder = Path(snapshot_download(name, allow_patterns=list(_MODEL_FILES), tqdm_class=ReportingBar))
    with suppress(RemoteEntryNotFoundError):  # unlike a snapshot, this records the file's absence
        hf_hub_download(name, _POOLING_FILE, revision=folder.name, tqdm_class=ReportingBar)
    return folder
