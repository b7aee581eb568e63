"""Turns text into a number for each word. Exported agents run this too, so it needs only NumPy."""

import functools
import re
import unicodedata
import warnings
import zlib
from collections.abc import Sequence

import numpy as np

SPARE_WORDS = 32
"""Words outside the vocabulary share so many numbers, so training can still tell most apart."""
_MOST_WARNINGS = 10
_MOST_REMEMBERED = 4096
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\S")


def words_of(text: str) -> list[str]:
    """A punctuation mark is a word, and case makes no difference."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


class WordNumbers:
    """0 fills a text out to `length`. The spare numbers follow, and then the vocabulary's."""

    def __init__(self, vocabulary: Sequence[str], length: int, source: str) -> None:
        self._numbers = {word: number for number, word in enumerate(vocabulary, 1 + SPARE_WORDS)}
        self._length, self._source, self._warned = length, source, set[str]()
        self.of = functools.lru_cache(_MOST_REMEMBERED)(self._of)

    def _of(self, text: str) -> np.ndarray:
        words, row = words_of(text), np.zeros(self._length, "int32")
        if len(words) > self._length:
            self._warn(
                f"has more than {self._length} words. Only the first {self._length} are read."
            )
        for place, word in enumerate(words[: self._length]):
            row[place] = self._numbers.get(word) or self._spare(word)
        return row

    def _spare(self, word: str) -> int:
        self._warn(
            f"has the word {word!r}, which is not in the run's vocabulary. It is read as one of "
            f"{SPARE_WORDS} spare words, which mean only what training has taught."
        )
        return 1 + zlib.crc32(word.encode(errors="replace")) % SPARE_WORDS

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(message)
            warnings.warn(f"The {self._source} {message}", stacklevel=2)
