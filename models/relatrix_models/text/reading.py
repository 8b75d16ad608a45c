"""From a graph's texts to a corpus. Only text that an earlier model has not encoded goes to the encoder."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask, matches
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.text.corpus import Corpus, principal_axes, terms_of
from relatrix_models.text.encoders import MOST_TOKENS, Pretrained, by_spelling
from relatrix_models.text.nearest import MOST_COMPARED, NEAREST, find_nearest
from relatrix_models.text.words import Text

Warnings = list[dict[str, str]]
Encode = Callable[[Sequence[str]], Floats]

_log = logging.getLogger(__name__)

MOST_ENTITIES = 250_000
_BYTES_AN_ENTITY, _ENCODER_BYTES = 20_000, 300 * 2**20  # short definitions peak at 15,500 each
_SECONDS_FOR_WORDS, _SECONDS_TO_SPELL, _SECONDS_A_PAIR = 3.5e-5, 1.7e-4, 7e-9  # on two cores, for such texts
_SECONDS_A_TOKEN, _CHARACTERS_A_TOKEN = 2e-4, 4  # for the default encoder on two cores
_PROBE = "A sentence that tells one encoder from another: 1, 2, 3."


@dataclass(frozen=True)
class Reading:
    """What a job is given to read. The default is nothing."""

    texts: Sequence[Text] = ()  # one for each entity
    encoder: str = ""  # a hub name or a folder; empty for none
    earlier: Corpus | None = None  # of any model, whose vectors may be used again
    sources: Sequence[str] = ()  # of the texts
    spare_bytes: float = np.inf  # the memory that the rest of a training leaves

    @cached_property
    def digests(self) -> Ids:
        hashed = (hashlib.blake2b("\0".join(text).encode(), digest_size=7).digest() for text in self.texts)
        return np.where(list(map(any, self.texts)), np.fromiter(map(int.from_bytes, hashed), np.int64), 0)

    @cached_property
    def seconds(self) -> float:
        """About what reading will take on two cores, if the ``earlier`` vectors can be used."""
        texts = int(np.count_nonzero(self.digests))
        comparing = texts * (_SECONDS_FOR_WORDS + min(texts, MOST_COMPARED) * _SECONDS_A_PAIR)
        distinct, holders = np.unique(self.digests, return_index=True)
        waiting = holders[~np.isin(distinct, [0, *(self.earlier.digests if self.earlier else ())])]
        tokens = (min(len(str(self.texts[one])) / _CHARACTERS_A_TOKEN + 2, MOST_TOKENS) for one in waiting.tolist())
        return comparing + (sum(tokens) * _SECONDS_A_TOKEN if self.encoder else len(waiting) * _SECONDS_TO_SPELL)

    def seconds_spent(self, corpus: Corpus) -> float:
        """As ``seconds``, for the way in which ``corpus`` came to be made."""
        reused = self.earlier and _is_same(corpus.probe, self.earlier.probe)
        return Reading(self.texts, corpus.encoder, self.earlier if reused else None).seconds


def read(reading: Reading, device: str, seconds: float, control: Control) -> tuple[Corpus | None, Warnings]:
    """``seconds`` is the most that it may be expected to take."""
    if not (digests := reading.digests).any():
        return None, []
    if obstacle := _obstacle(reading, seconds):
        return None, _warning("text_not_read", obstacle)
    texts = reading.texts
    name, warnings = reading.encoder, []
    try:
        probe, vectors = _encoded(reading, device, seconds, control)
    except _Unavailable as cause:
        name, warnings = "", _warning(cause.code, f"{cause} Texts were compared by their words and letters alone.")
        probe, vectors = _encoded(Reading(texts), device, seconds, control)
    control.report(Progress(0.9, "comparing texts"))
    centre, axes = principal_axes(vectors[digests != 0])
    terms, nobody = terms_of(texts, np.flatnonzero(digests)), np.zeros((len(texts), NEAREST))
    lists = nobody.astype(np.int32), nobody.astype(np.float16)
    corpus = Corpus(name, probe, digests, vectors.astype(np.float16), centre, axes, terms, *lists, reading.sources)
    return _with_nearest(corpus, digests != 0, None), warnings


def read_more(corpus: Corpus, reading: Reading, entities: int, control: Control) -> tuple[Corpus, Mask, Warnings]:
    """For an extension: the corpus with today's texts, and the entities whose text is new or has changed."""
    texts, more, warnings = reading.texts, entities - len(corpus.digests), []
    digests = reading.digests.copy() if texts else np.zeros(entities, dtype=np.int64)
    fresh = digests != np.pad(corpus.digests, (0, more))
    vectors, waiting = np.pad(corpus.vectors, [(0, more), (0, 0)]), np.flatnonzero(fresh & (digests != 0))
    try:
        if len(waiting):
            if corpus.encoder and not reading.encoder:
                raise _Unavailable(f"The model read its texts with {corpus.encoder}, but RELATRIX_TEXT_MODEL is none.")
            encode = _encoder(corpus.encoder and reading.encoder, "cpu", control)
            if not _is_same(encode([_PROBE])[0], corpus.probe):
                raise _Unavailable(f"The model read its texts with {corpus.encoder}, and not with today's encoder.")
            vectors[waiting] = encode([str(texts[entity]) for entity in waiting.tolist()])
    except _Unavailable as cause:
        digests[waiting] = 0  # so that the next extension tries again
        warnings = _warning(cause.code, f"{cause} Of {len(waiting):,} new texts only the words were read.")
    terms = np.concatenate([corpus.terms[~fresh[corpus.terms[:, 0]]], terms_of(texts, waiting)])
    grown = replace(corpus, digests=digests, vectors=vectors, terms=terms, sources=reading.sources)
    earlier = corpus.nearest.astype(np.int64), corpus.likeness.astype(np.float32)
    return _with_nearest(grown, fresh, earlier), fresh, warnings


def _obstacle(reading: Reading, seconds: float) -> str | None:
    if (entities := len(reading.texts)) > MOST_ENTITIES:
        return f"Text is read in graphs of up to {MOST_ENTITIES:,} entities only."
    if (needed := _BYTES_AN_ENTITY * entities + _ENCODER_BYTES * bool(reading.encoder)) > reading.spare_bytes:
        return f"Text would need about {needed / 2**20:,.0f} MB more memory, which the worker cannot spare."
    if (least := min(reading.seconds, Reading(reading.texts).seconds)) > seconds:
        return f"Even with no encoder, reading text would take {_needs(least)}"
    return None


def _needs(seconds: float) -> str:
    return f"about {math.ceil(seconds)} s, so max_seconds must be twice that."


class _Unavailable(Exception):
    code = "no_text_encoder"


class _TooSlow(_Unavailable):
    code = "text_cut_short"


def _encoded(reading: Reading, device: str, seconds: float, control: Control) -> tuple[Floats, Floats]:
    """The probe's vector, and each entity's."""
    if reading.encoder and device == "cpu" and reading.seconds > seconds:
        raise _TooSlow(f"Encoding would take {_needs(reading.seconds)}")
    distinct, holders, places = np.unique(reading.digests, return_index=True, return_inverse=True)
    earlier = reading.earlier
    order = np.argsort(earlier.digests) if earlier else distinct[:0]
    had, rows = matches(earlier.digests[order] if earlier else order, distinct)
    waiting = np.setdiff1d(np.flatnonzero(distinct), had)
    if earlier and earlier.encoder == reading.encoder and not len(waiting):
        probe = earlier.probe
    else:
        probe = (encode := _encoder(reading.encoder, device, control))([_PROBE])[0]
    if earlier and not _is_same(probe, earlier.probe):
        return _encoded(replace(reading, earlier=None), device, seconds, control)
    vectors = np.zeros((len(distinct), len(probe)), dtype=np.float32)
    if earlier:
        vectors[had] = earlier.vectors[order[rows]]
    if len(waiting):
        vectors[waiting] = encode([str(reading.texts[one]) for one in holders[waiting].tolist()]).astype(np.float16)
    return probe, vectors[places]


def _encoder(name: str, device: str, control: Control) -> Encode:
    if not name:
        return by_spelling
    try:
        encoder = Pretrained(name, device, lambda done: control.report(Progress(0.1 * done, "downloading the encoder")))
        encoder([_PROBE])
    except Exception as error:  # the hub's client, its HTTP library and each architecture have their own
        _log.warning("The text encoder %s could not be loaded.", name, exc_info=True)
        raise _Unavailable(
            f"The encoder that RELATRIX_TEXT_MODEL names could not be fetched or loaded ({type(error).__name__}); "
            "the worker's log has more."
        ) from error

    def report(done: float) -> None:
        control.report(Progress(0.1 + 0.8 * done, "encoding texts"))

    return partial(encoder, report=report)


def _is_same(probe: Floats, other: Floats) -> bool:
    return probe.shape == other.shape and bool(probe @ other > 0.999)


def _with_nearest(corpus: Corpus, fresh: Mask, earlier: tuple[Ids, Floats] | None) -> Corpus:
    nearest, likeness = find_nearest(corpus.units, fresh, earlier)
    return replace(corpus, nearest=nearest.astype(np.int32), likeness=likeness.astype(np.float16))


def _warning(code: str, detail: str) -> Warnings:
    return [{"code": code, "detail": detail}]
