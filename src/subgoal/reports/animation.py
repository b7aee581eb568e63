"""An episode as a GIF, with the goal being pursued on each frame."""

import textwrap
from pathlib import Path

import gymnasium as gym
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from subgoal.analysis.machines.programming import GrammarSource
from subgoal.errors import FAILURES, TaskError, describe
from subgoal.runs.files import replacing
from subgoal.runs.outputs import is_recorded, not_ours
from subgoal.runs.run import Run
from subgoal.tasks.converting import text_at
from subgoal.training.rollout import Episode, play

_NARROWEST, _WIDEST, _TALLEST = 320, 480, 480
_MOST_FRAMES = 500
_MARGIN, _LINE = 6, 20
_TEXT_LINES, _LETTERS = 2, 42
_MILLISECONDS, _QUICK_MILLISECONDS, _LAST_MILLISECONDS = 250, 60, 1500
_QUICK_FROM_FRAMES = 80
_COMMENT = b"Written by subgoal watch"


def watch(
    run: Run,
    out: str | Path | None = None,
    seed: int | None = None,
    env_seed: int = 0,
    grammar: GrammarSource | None = None,
) -> Path:
    """Write one greedy episode as a GIF, and return its path.

    A long episode shows only every second frame, or every fourth, and so on.

    Args:
        run: From `train` or `load`.
        out: By default, `episode.gif` in the run folder.
        seed: A trained seed; by default the first.
        env_seed: Of the environment's reset.
        grammar: A grammar, or its file, to choose the goals in place of the meta-controller.
    """
    path = Path(out or run.path / "episode.gif").expanduser()
    policy = run.policy(seed, grammar=grammar)
    if path.exists() and not _is_ours(path):
        raise not_ours(path, "Choose another --out, or delete it")
    font = ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 14)
    frames: list[Image.Image] = []
    stride = 1

    def snap(episode: Episode) -> None:
        nonlocal frames, stride
        if len(episode) % stride == 0 or episode.over:
            status = f"step {len(episode)}   return {episode.total_reward:.3g}"
            options, seen = episode.options, episode.last_observation
            goal = f"goal: {options[-1].written(run.spec)}" if options else run.manifest.agent
            texts = [text_at(seen, part.path) for part in run.spec.parts if part.kind == "words"]
            frames.append(_caption(_picture(env), goal, [status, *_wrapped(texts)], font))
        if len(frames) > _MOST_FRAMES and not episode.over:
            frames, stride = frames[::2], 2 * stride

    with run.task.make_env("rgb_array") as env:
        play(policy, run.task, env, env_seed, watch=snap)
    pace = _QUICK_MILLISECONDS if len(frames) > _QUICK_FROM_FRAMES else _MILLISECONDS
    durations = [pace] * (len(frames) - 1) + [_LAST_MILLISECONDS]
    with replacing(path) as partial:
        frames[0].save(
            partial,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=durations,
            loop=0,
            comment=_COMMENT,
        )
    return path


def _is_ours(path: Path) -> bool:
    try:
        with Image.open(path, formats=["GIF"]) as animation:
            return animation.info.get("comment") == _COMMENT or is_recorded(path)
    except OSError:
        return False


def _picture(env: gym.Env) -> Image.Image:
    mend = "Watching needs an environment whose render() gives an RGB array in mode 'rgb_array'."
    try:
        pixels = env.render()
    except FAILURES as error:
        raise TaskError(f"render() raised {describe(error)}. {mend}") from error
    if not isinstance(pixels, np.ndarray):
        raise TaskError(f"render() returned {type(pixels).__name__}. {mend}")
    picture = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
    zoom = min(_WIDEST / picture.width, _TALLEST / picture.height)
    zoom = int(zoom) or zoom
    size = (max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom)))
    return picture.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX)


def _wrapped(texts: list[str]) -> list[str]:
    """Every frame has to be the same size, so any text gets the same few lines."""
    lines = textwrap.wrap(" ".join(texts), _LETTERS, max_lines=_TEXT_LINES, placeholder=" …")
    return (lines + [""] * _TEXT_LINES)[: _TEXT_LINES * bool(texts)]


def _caption(
    picture: Image.Image, goal: str, notes: list[str], font: ImageFont.FreeTypeFont
) -> Image.Image:
    top, width = (1 + len(notes)) * _LINE + 2 * _MARGIN, max(picture.width, _NARROWEST)
    frame = Image.new("RGB", (width, top + picture.height), "white")
    frame.paste(picture, ((width - picture.width) // 2, top))
    draw = ImageDraw.Draw(frame)
    draw.text((_MARGIN, _MARGIN), " ".join(goal.split()), fill="black", font=font)
    for line, note in enumerate(notes, 1):
        draw.text((_MARGIN, _MARGIN + line * _LINE), note, fill="dimgray", font=font)
    return frame
