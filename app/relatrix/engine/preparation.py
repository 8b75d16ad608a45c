"""Indexing a served model's rule evidence in the background. Until that is done, questions walk the rules."""

import threading
import time

from relatrix_models.ranking.ranker import Ranker

_SECONDS_A_QUESTION = 200e-6  # more than one takes in a batch, so the pause lasts until a next batch arrives


class Preparation:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        self._started = threading.Lock()
        self._resume_at = 0.0

    def make_way(self, questions: int) -> None:
        """Start, if this is the first call, and pause while so many questions are answered.

        Sharing the interpreter would halve a batch's speed, and it is single questions that gain most from the index.
        """
        if questions > 1:
            self._resume_at = time.monotonic() + questions * _SECONDS_A_QUESTION
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._ranker.prepare, args=(self._wait,), daemon=True).start()

    def _wait(self) -> None:
        while (seconds := self._resume_at - time.monotonic()) > 0:
            time.sleep(seconds)
