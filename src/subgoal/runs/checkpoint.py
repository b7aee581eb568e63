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
from subgoal.runs import migration
from subgoal.runs.files import replacing
from subgoal.runs.table_text import Mark
from subgoal.training.state import State

LATEST, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"
_LONGEST_HEADER = 100_000_000
"""The format's limit."""
_BYTES_PER_NAME, _BYTES_PER_SEED = 120, 2_500


class SeedNotes(msgspec.Struct):
    recent_returns: list[float] = []
    confirmed_return: float | None = None
    """Of the full evaluation that found these very weights at their target."""


class Metadata(msgspec.Struct):
    """Where the rest of the run stood when the checkpoint was taken."""

    tables: dict[str, Mark] = {}
    seconds: float = 0.0
    seeds: dict[int, SeedNotes] = {}


def most_seeds(shapes: State) -> int:
    """Each tensor is named twice in the header: for its place, and for its checksum."""
    entries = sum(2 * len(name) + _BYTES_PER_NAME for name in _named(shapes, "10000"))
    return _LONGEST_HEADER // (entries + _BYTES_PER_SEED)


def save(folder: Path, states: Mapping[int, State], metadata: Metadata) -> None:
    tensors: dict[str, np.ndarray] = {}
    for seed, state in states.items():
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.networks)):
            raise SubgoalError(
                f"The weights of seed {seed} became NaN. The last good checkpoint stays. "
                "Lower the learning rate, or scale the rewards down."
            )
        named = _named(state, f"{seed}").items()
        tensors |= {name: _storable(leaf) for name, leaf in named}
    checksums = {name: zlib.crc32(tensor.data) for name, tensor in tensors.items()}
    header = {"bookmark": metadata, "checksums": checksums}
    with replacing(folder / LATEST, keep_as=folder / PREVIOUS) as partial:
        save_file(tensors, partial, {k: msgspec.json.encode(v).decode() for k, v in header.items()})


def find(folder: Path) -> Path | None:
    """A kill between the two renames of `save` leaves only the previous one."""
    return next((folder / name for name in (LATEST, PREVIOUS) if (folder / name).exists()), None)


class Checkpoint:
    """For a `with` block. On Windows, a file that is open cannot be replaced."""

    def __init__(self, folder: Path) -> None:
        if (path := find(folder)) is None:
            raise UsageError(f"{folder} has no checkpoint yet. Run its training command again.")
        self.path = path
        with self._reading():
            # Unlike safetensors, this says why a file cannot be opened.
            path.open("rb").close()
            self._file: Any = safe_open(path, "numpy", backend="pread")
            header = self._file.metadata()
            metadata = migration.upgrade_metadata(msgspec.json.decode(header["bookmark"]))
            self.metadata = msgspec.convert(metadata, Metadata, str_keys=True)
            self._checksums = msgspec.json.decode(header["checksums"])

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *error: object) -> None:
        self._file.__exit__(*error)

    def read(self, like: PyTree, prefix: str, to_device: bool = False) -> PyTree:
        """A tree shaped like `like`, from the tensors whose names start with `prefix`.

        Moving each `to_device` as it is read spares holding a whole replay twice.
        """
        leaves = []
        for name, expected in _named(like, prefix).items():
            tensor = self._tensor(name, expected)
            if to_device:
                tensor = jax.device_put(tensor, may_alias=False).block_until_ready()
            leaves.append(tensor)
        return jax.tree.unflatten(jax.tree.structure(like), leaves)

    def _tensor(self, name: str, expected: Any) -> np.ndarray:
        if migration.starts_at_zero(name, self._checksums):
            return np.zeros(expected.shape, expected.dtype)
        if name in self._checksums:
            with self._reading():
                tensor = self._file.get_tensor(name)
                if zlib.crc32(tensor) != self._checksums[name]:
                    raise ValueError(f"{name} is not as it was written")
            if (tensor.shape, tensor.itemsize) == (expected.shape, expected.dtype.itemsize):
                return tensor.view(expected.dtype)
        raise UsageError(
            f"{self.path} is sound, but has no {name} of shape {expected.shape}. The run's "
            "settings.toml or run.json has been edited, or its task has. Restore what changed."
        )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        except (SafetensorError, msgspec.MsgspecError, KeyError, TypeError, ValueError) as error:
            earlier = self.path.name == LATEST and self.path.with_name(PREVIOUS).exists()
            mend = f"Delete it to fall back on {PREVIOUS}" if earlier else "Train into a new folder"
            raise SubgoalError(f"{self.path} is damaged ({error}). {mend}.") from error


def _storable(leaf: Any) -> np.ndarray:
    """The bits of a type that NumPy itself lacks, such as bfloat16, are kept as whole numbers."""
    array = np.asarray(leaf, order="C")
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"u{array.itemsize}")


def _named(tree: PyTree, prefix: str) -> dict[str, Any]:
    return {
        "/".join(
            filter(None, [prefix, jax.tree_util.keystr(path, simple=True, separator="/")])
        ): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
