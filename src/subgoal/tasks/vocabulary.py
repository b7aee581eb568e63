"""Gathers the words that an observation's text uses, and decides how many of them are read."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from gymnasium import spaces

from subgoal.tasks.converting import text_at
from subgoal.tasks.spaces import Path
from subgoal.tasks.spec import ArraySpec
from subgoal.tasks.words import SPARE_WORDS, words_of

_MOST_WORDS = 1000
_LONGEST_TEXT = 128
_QUIET_RESETS, _MOST_RESETS = 60, 2000
"""Gathering ends after so many resets in a row that show nothing new; or so many in all."""
_LENGTH_TO_SPARE = 1.5
_LETTERS_PER_WORD = 4


def read_text(
    path: Path, space: spaces.Space, samples: Sequence[Any], reset: Callable[[], Any]
) -> ArraySpec | None:
    """None if the text never changes, unless it is a `Text` space, which says that it may.

    An instruction lasts an episode, so beside the `samples` it takes new ones from `reset`.
    """
    texts = {text_at(sample, path) for sample in samples}
    counts = Counter(word for text in texts for word in words_of(text))
    longest, quiet = max(len(words_of(text)) for text in texts), 0
    for _ in range(_MOST_RESETS):
        if (quiet := quiet + 1) > _QUIET_RESETS:
            break
        if (text := text_at(reset(), path)) not in texts:
            words = words_of(text)
            quiet *= len(words) <= longest and counts.keys() >= {*words}
            texts.add(text)
            counts.update(words)
            longest = max(longest, len(words))
    length = int(_LENGTH_TO_SPARE * longest)
    if isinstance(space, spaces.Text):
        length = max(length, space.max_length // _LETTERS_PER_WORD if len(texts) == 1 else 0, 1)
    elif len(texts) == 1:
        return None
    kept = sorted(sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS])
    shape, numbers = (min(length, _LONGEST_TEXT),), 1.0 + SPARE_WORDS + len(kept)
    return ArraySpec(path, "words", shape, "int32", scale=(numbers,), words=tuple(kept))
