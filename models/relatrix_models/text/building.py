"""From a graph's texts to a corpus. Only text that an earlier model has not encoded goes to the encoder."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.encoders import PretrainedEncoder, Report, encode_by_spelling
from relatrix_models.text.entity_texts import EntityText, TextInput
from relatrix_models.text.nearest import COMPARING, Neighbours, find_nearest, update_nearest
from relatrix_models.text.terms import Terms, extract_terms

Warnings = list[dict[str, str]]
Encoder = Callable[[Sequence[str], Report], Floats]

_log = logging.getLogger(__name__)

MOST_ENTITIES = 250_000  # every question scores every entity's text, with no index
_BYTES_AN_ENTITY = 20_000  # short definitions peak at 15,500 each
_ENCODER_BYTES = 300 * 2**20  # of the default one, with its library

# 2 reads katakana, Thai and its neighbours, and combining marks as ``tokens`` does. Other text is the same as in 1.
_TOKENIZER_VERSION = 2
_PROBE = "A sentence that tells one encoder from another: 1, 2, 3."
_SAME_ENCODER_COSINE = 0.999  # of two probes; devices and library versions differ only by rounding

# These matter only under a deadline.
_ENCODER_TIME_SHARE = 0.7  # the rest is for the neighbours, or for spelling if the encoder is too slow
_LEAST_SECONDS_TO_LOAD = 5  # importing Transformers cannot be interrupted
_PACE_KNOWN_AFTER = 0.2  # of the encoder's time
_TEXTS_BETWEEN_CHECKS = 4096

# Where encoding starts and ends, in the progress shown.
_ENCODING_STARTS = 0.1
_ENCODING_ENDS = 0.9


class _EncoderUnavailable(Exception):
    """Its message is for the user."""


class _OutOfTime(Exception):
    pass


def build_corpus(given: TextInput, device: str, control: Control) -> tuple[Corpus | None, Warnings]:
    """The corpus, or None if there is no text or it cannot be afforded, and warnings of what was left out.

    Without the encoder, or the time for it, the vectors are made by spelling. ``device`` is ``cpu`` or ``cuda``.
    """
    if not given.digests.any():
        return None, []
    if refusal := _why_too_large(given):
        return None, _warning("text_not_read", refusal)

    warnings: Warnings = []
    fallback = "Texts were compared by their words and letters alone."
    if given.encoder:
        try:
            probe, vectors = _encode_pretrained(given, device, control.with_time_share(_ENCODER_TIME_SHARE))
        except _EncoderUnavailable as cause:
            warnings = _warning("no_text_encoder", f"{cause} {fallback}")
        except _OutOfTime:
            warnings = _warning("text_cut_short", f"max_seconds left too little time for the encoder. {fallback}")
    encoder = "" if warnings else given.encoder

    with_text = np.flatnonzero(given.digests)
    try:
        if not encoder:
            probe = encode_by_spelling([_PROBE])[0]
            vectors = _encode_missing(given, encode_by_spelling, len(probe), None, control)
        terms = _extract_terms(given.texts, with_text, control.deadline)
    except _OutOfTime:
        return None, _warning("text_not_read", "max_seconds left too little time to read text, even with no encoder.")

    control.report(Progress(_ENCODING_ENDS, COMPARING))
    centre, axes = _whitening(vectors[with_text])
    corpus = Corpus(
        encoder=encoder,
        probe=probe,
        digests=given.digests,
        vectors=vectors.astype(np.float16),
        centre=centre,
        axes=axes,
        terms=terms,
        nearest=np.zeros((len(vectors), 0), np.int32),
        likeness=np.zeros((len(vectors), 0), np.float16),
        sources=given.sources,
        tokenizer_version=_TOKENIZER_VERSION,
    )
    return _with_neighbours(corpus, find_nearest(corpus.units, control.deadline)), warnings


def extend_corpus(corpus: Corpus, given: TextInput, entities: int, control: Control) -> tuple[Corpus, Mask, Warnings]:
    """The corpus with today's texts of so many entities, which of them are new or have changed, and any warnings."""
    added = entities - len(corpus.digests)
    digests = given.digests.copy() if given.texts else np.zeros(entities, dtype=np.int64)
    changed = digests != np.pad(corpus.digests, (0, added))

    # Old and new texts must be split alike, or they would share no terms.
    to_tokenize = changed.copy()
    if corpus.tokenizer_version != _TOKENIZER_VERSION and given.texts:
        to_tokenize |= [not str(text).isascii() for text in given.texts]
    kept_terms = corpus.terms[~to_tokenize[corpus.terms[:, 0]]]
    new_terms = _extract_terms(given.texts, np.flatnonzero(to_tokenize & (digests != 0)), Deadline())

    to_encode = changed if corpus.encoder else to_tokenize
    rows = np.flatnonzero(to_encode & (digests != 0))
    vectors = np.pad(corpus.vectors, [(0, added), (0, 0)])
    warnings: Warnings = []
    try:
        if len(rows):
            encoder = _load_same_encoder(corpus, given.encoder, control)
            report = _reporter(replace(control, deadline=Deadline()))
            vectors[rows] = encoder([str(given.texts[row]) for row in rows.tolist()], report)
    except _EncoderUnavailable as cause:
        digests[rows] = 0  # so that the next extension tries again
        warnings = _warning("no_text_encoder", f"{cause} Of {len(rows):,} new texts only the words were read.")

    extended = replace(
        corpus,
        digests=digests,
        vectors=vectors,
        terms=np.concatenate([kept_terms, new_terms]),
        sources=given.sources,
        tokenizer_version=_TOKENIZER_VERSION,
    )
    earlier = Neighbours(corpus.nearest.astype(np.int64), corpus.likeness.astype(np.float32))
    return _with_neighbours(extended, update_nearest(extended.units, earlier, to_encode)), changed, warnings


def _why_too_large(given: TextInput) -> str | None:
    if len(given.texts) > MOST_ENTITIES:
        return f"Text is read in graphs of up to {MOST_ENTITIES:,} entities only."
    needed = _BYTES_AN_ENTITY * len(given.texts) + (_ENCODER_BYTES if given.encoder else 0)
    if needed > given.spare_bytes:
        return f"Text would need about {needed / 2**20:,.0f} MB more memory, which the worker cannot spare."
    return None


def _encode_pretrained(given: TextInput, device: str, control: Control) -> tuple[Floats, Floats]:
    """The probe's vector, and each entity's. If the earlier corpus has them all, the encoder is not even loaded."""
    earlier = given.earlier
    if earlier and earlier.encoder == given.encoder and np.isin(given.digests, np.append(earlier.digests, 0)).all():
        return earlier.probe, _encode_missing(given, None, len(earlier.probe), earlier, control)
    if control.deadline.seconds_left < _LEAST_SECONDS_TO_LOAD:
        raise _OutOfTime
    encoder, probe = _load_encoder(given.encoder, device, control)
    reusable = earlier if earlier and earlier.encoder and _is_same_encoder(probe, earlier.probe) else None
    return probe, _encode_missing(given, encoder, len(probe), reusable, control)


def _encode_missing(
    given: TextInput, encoder: Encoder | None, width: int, earlier: Corpus | None, control: Control
) -> Floats:
    """(entities, width), with zeros for no text. Each distinct text that ``earlier`` lacks is encoded once."""
    digests, first_entities, digest_of_entity = np.unique(given.digests, return_index=True, return_inverse=True)
    vectors = np.zeros((len(digests), width), dtype=np.float32)
    is_missing = digests != 0
    if earlier:
        _, rows, earlier_rows = np.intersect1d(digests, earlier.digests, return_indices=True)
        vectors[rows] = earlier.vectors[earlier_rows] * is_missing[rows, None]
        is_missing[rows] = False
    if is_missing.any():
        assert encoder
        texts = [str(given.texts[entity]) for entity in first_entities[is_missing].tolist()]
        # Rounded as they are stored, so that a vector that is used again equals a fresh one.
        vectors[is_missing] = encoder(texts, _reporter(control)).astype(np.float16)
    return vectors[digest_of_entity]


def _reporter(control: Control) -> Report:
    """It shows an encoder's progress, and raises ``_OutOfTime`` once its pace shows that it will miss the deadline."""
    started = time.monotonic()
    allowed = control.deadline.seconds_left

    def report(fraction: float) -> None:
        control.report(Progress(_ENCODING_STARTS + (_ENCODING_ENDS - _ENCODING_STARTS) * fraction, "encoding texts"))
        # Short texts go first, and every batch has about as many tokens, so the pace is even.
        if time.monotonic() - started > max(fraction, _PACE_KNOWN_AFTER) * allowed:
            raise _OutOfTime

    return report


def _load_encoder(name: str, device: str, control: Control) -> tuple[Encoder, Floats]:
    """A pretrained encoder, and its vector for the probe."""

    def report_download(fraction: float) -> None:
        control.report(Progress(_ENCODING_STARTS * fraction, "downloading the encoder"))

    try:
        encoder = PretrainedEncoder(name, device, report_download)
        return encoder, encoder([_PROBE])[0]
    except Exception as error:  # the hub's client, its HTTP library and each architecture have their own
        _log.warning("The text encoder %s could not be loaded.", name, exc_info=True)
        raise _EncoderUnavailable(
            f"The encoder that RELATRIX_TEXT_MODEL names could not be fetched or loaded ({type(error).__name__}); "
            "the worker's log has more."
        ) from error


def _load_same_encoder(corpus: Corpus, name: str, control: Control) -> Encoder:
    """The encoder that made the corpus's vectors, which today's setting must ``name``, on the CPU."""
    if not corpus.encoder:
        return encode_by_spelling
    if not name:
        raise _EncoderUnavailable(f"The model read its texts with {corpus.encoder}, but RELATRIX_TEXT_MODEL is none.")
    encoder, probe = _load_encoder(name, "cpu", control)
    if not _is_same_encoder(probe, corpus.probe):
        raise _EncoderUnavailable(f"The model read its texts with {corpus.encoder}, and not with today's encoder.")
    return encoder


def _is_same_encoder(probe: Floats, other_probe: Floats) -> bool:
    return probe.shape == other_probe.shape and bool(probe @ other_probe > _SAME_ENCODER_COSINE)


def _extract_terms(texts: Sequence[EntityText], entities: Ids, deadline: Deadline) -> Terms:
    def texts_in_time() -> Iterator[tuple[int, str, str]]:
        for count, entity in enumerate(entities.tolist(), start=1):
            if count % _TEXTS_BETWEEN_CHECKS == 0 and not deadline.seconds_left:
                raise _OutOfTime
            yield entity, texts[entity].title, texts[entity].body

    return extract_terms(texts_in_time())


def _whitening(vectors: Floats) -> tuple[Floats, Floats]:
    """The mean, and the principal axes as columns, the largest first, each divided by the root of its deviation.

    What all texts share makes none alike, and broad topics must not drown the rest. Whitening in full would instead
    blow up the noise in the smallest components.
    """
    variances, axes = np.linalg.eigh(np.cov(vectors, rowvar=False, bias=True))
    shrunk_variances = variances.clip(0) + 0.1 * variances.mean() + 1e-12
    scaled_axes = axes * shrunk_variances**-0.25
    return vectors.mean(axis=0), np.ascontiguousarray(scaled_axes[:, ::-1], dtype=np.float32)


def _with_neighbours(corpus: Corpus, neighbours: Neighbours) -> Corpus:
    return replace(corpus, nearest=neighbours.ids.astype(np.int32), likeness=neighbours.cosines.astype(np.float16))


def _warning(code: str, detail: str) -> Warnings:
    return [{"code": code, "detail": detail}]
