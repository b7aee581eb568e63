"""Every seed's whole state in one safetensors file. Tensors are named `SEED/SECTION/...`."""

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

from subgoal.agents.spec import AgentSpec
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs import migration
from subgoal.runs.files import replacing
from subgoal.runs.table_text import Mark
from subgoal.training.state import State, params_of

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
    learning_columns: list[str] = []
    """Those of `learning.csv` follow from what the learners return."""


def most_seeds(shapes: State) -> int:
    """Each tensor is named twice in the header: for its place, and for its checksum."""
    entries = sum(2 * len(name) + _BYTES_PER_NAME for name in tensor_names(shapes, 10_000))
    return _LONGEST_HEADER // (entries + _BYTES_PER_SEED)


def save(folder: Path, states: Mapping[int, State], metadata: Metadata) -> None:
    tensors: dict[str, np.ndarray] = {}
    for seed, state in states.items():
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params_of(state.levels))):
            raise SubgoalError(
                f"The weights of seed {seed} became NaN. The last good checkpoint stays. "
                "Lower the learning rate, or scale the rewards down."
            )
        named = tensor_names(state, seed).items()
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
        self.has_episodes = not migration.has_old_tensors(self._checksums)
        """Whether those that were in flight can go on."""

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.__exit__(*error)

    def read(self, seed: int, like: State, agent: AgentSpec, to_device: bool = False) -> State:
        """A state shaped like `like`, of which any part may be None.

        Moving each tensor `to_device` as it is read spares holding a whole replay twice.
        """
        stored = self._stored if self.has_episodes else migration.OldTensors(self._stored, agent)
        leaves = []
        for name, expected in tensor_names(like, seed).items():
            tensor = self._fitting(name, stored(name), expected)
            if to_device:
                tensor = jax.device_put(tensor, may_alias=False).block_until_ready()
            leaves.append(tensor)
        return jax.tree.unflatten(jax.tree.structure(like), leaves)

    def _stored(self, name: str) -> np.ndarray | None:
        if name not in self._checksums:
            return None
        with self._reading():
            tensor = self._file.get_tensor(name)
            if zlib.crc32(tensor) != self._checksums[name]:
                raise ValueError(f"{name} is not as it was written")
        return tensor

    def _fitting(self, name: str, tensor: np.ndarray | None, expected: Any) -> np.ndarray:
        size = expected.shape, expected.dtype.itemsize
        if tensor is not None and (tensor.shape, tensor.itemsize) == size:
            return tensor.view(expected.dtype)
        raise UsageError(
            f"{self.path} is sound, but has no {name} of shape {expected.shape}. The run's "
            "settings.toml or run.json has been edited, or its task or agent has. Restore that."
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


def tensor_names(state: State, seed: int) -> dict[str, Any]:
    """In the order of its leaves. Sections have names of their own, so that the code around them
    may change. Within one, a name follows the fields of the records and layers that it holds."""
    (own_seed, progress, buffers, carry), named = state.experience, {}
    sections: dict[str, PyTree] = {
        **{f"level-{number}": level for number, level in enumerate(state.levels, 1)},
        "seed": own_seed,
        "progress": progress,
        **{f"buffer-{number}": buffer for number, buffer in enumerate(buffers, 1)},
        "episodes": carry,
        "environments": state.envs,
    }
    for section, tree in sections.items():
        for path, leaf in jax.tree.leaves_with_path(tree):
            within = jax.tree_util.keystr(path, simple=True, separator="/")
            named[f"{seed}/{section}/{within}".removesuffix("/")] = leaf
    return named
