"""From a text's words to its gist."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.layers import Dense, keys_from
from subgoal.networks.trees import zeros
from subgoal.tasks.spec import ArraySpec
from subgoal.tasks.words import SPARE_WORDS

GIST = 32
_EMBEDDING = 12
_PHRASE = 3


class TextLayer(eqx.Module):
    """Features of each few words in a row and of where they stand; then the largest of each."""

    embeddings: Float[Array, "words embedding"]
    phrases: Dense
    places: Float[Array, "length gist"]

    def __init__(self, part: ArraySpec, *, key: PRNGKeyArray) -> None:
        keys, words = keys_from(key), int(part.scale[0])
        self.embeddings = Dense(words, _EMBEDDING, words**0.5, key=next(keys)).weight
        # A word that training never met then counts as a gap, and not as some other word.
        np.asarray(self.embeddings)[: 1 + SPARE_WORDS] = 0
        self.phrases = Dense(_PHRASE * _EMBEDDING, GIST, gain=1, key=next(keys))
        self.places = zeros("float32", *part.shape, GIST)

    def __call__(self, words: Float[Array, "frames length words"]) -> Float[Array, "frames gist"]:
        embedded, length = words @ self.embeddings, len(self.places)
        padded = jnp.pad(embedded, ((0, 0), (_PHRASE - 1, 0), (0, 0)))
        phrases = jnp.concatenate([padded[:, n : n + length] for n in range(_PHRASE)], axis=-1)
        return jax.nn.standardize((self.phrases(phrases) + self.places).max(axis=1))
