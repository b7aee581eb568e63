"""Every seed's whole state in one safetensors file. Tensors are named `SEED/path/in/state`."""

import contextlib
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from jaxtyping import PyTree
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from subgoal.errors import SubgoalError, UsageError
from subgoal.runs.files import replacing
from subgoal.training.state import State

LATEST, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"


class Bookmark(msgspec.Struct):
    """Where the rest of the run stood when the checkpoint was taken."""

    table_bytes: dict[str, int] = {}
    seconds: float = 0.0


def save(folder: Path, states: Mapping[int, State], bookmark: Bookmark) -> None:
    tensors: dict[str, np.ndarray] = {}
    for seed, state in states.items():
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.networks)):
            raise SubgoalError(
                f"The weights of seed {seed} became NaN. The last good checkpoint stays. "
                "Lower the learning rate, or scale the rewards down."
            )
        named = _named(state, f"{seed}").items()
        tensors |= {name: np.asarray(leaf, order="C") for name, leaf in named}
    checksums = {name: zlib.crc32(tensor.data) for name, tensor in tensors.items()}
    metadata = {"bookmark": bookmark, "checksums": checksums}
    with replacing(folder / LATEST, keep_as=folder / PREVIOUS) as partial:
        save_file(
            tensors, partial, {k: msgspec.json.encode(v).decode() for k, v in metadata.items()}
        )


def find(folder: Path) -> Path | None:
    """A kill between the two renames of `save` leaves only the previous one."""
    return next((folder / name for name in (LATEST, PREVIOUS) if (folder / name).exists()), None)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        if (path := find(folder)) is None:
            raise UsageError(f"{folder} has no checkpoint yet. Run its training command again.")
        self.path = path
        with self._reading():
            self._file: Any = safe_open(path, "numpy", backend="pread")
            metadata = self._file.metadata()
            self.bookmark = msgspec.json.decode(metadata["bookmark"], type=Bookmark)
            self._checksums = msgspec.json.decode(metadata["checksums"])

    def read(self, like: PyTree, prefix: str, to_device: bool = False) -> PyTree:
        """A tree shaped like `like`, from the tensors whose names start with `prefix`.

        Moving each `to_device` as it is read spares holding a whole replay twice.
        """
        leaves = []
        with self._reading():
            for name, expected in _named(like, prefix).items():
                tensor = self._file.get_tensor(name)
                if zlib.crc32(tensor) != self._checksums[name] or tensor.shape != expected.shape:
                    raise ValueError(f"{name} is not as it was written")
                if to_device:
                    tensor = jax.device_put(tensor, may_alias=False).block_until_ready()
                leaves.append(tensor)
        return jax.tree.unflatten(jax.tree.structure(like), leaves)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            earlier = self.path.name == LATEST and self.path.with_name(PREVIOUS).exists()
            mend = f"Delete it to fall back on {PREVIOUS}" if earlier else "Train the run again"
            raise SubgoalError(f"{self.path} is damaged ({error}). {mend}.") from error


def _named(tree: PyTree, prefix: str) -> dict[str, Any]:
    return {
        "/".join(
            filter(None, [prefix, jax.tree_util.keystr(path, simple=True, separator="/")])
        ): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
