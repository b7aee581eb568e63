"""A run folder, opened."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import gymnasium as gym
import msgspec
import numpy as np

from subgoal.agents.policy import Policy
from subgoal.agents.resolution import AgentSource, find_agent, with_code
from subgoal.agents.settings import Settings
from subgoal.agents.situation import Player
from subgoal.agents.spec import AgentSpec
from subgoal.analysis.checking.findings import Finding
from subgoal.analysis.machines.programming import GrammarSource, as_program
from subgoal.errors import UsageError, unknown
from subgoal.runs import folder
from subgoal.runs.checkpoint import Checkpoint
from subgoal.runs.monitors import evaluation_progress
from subgoal.runs.plan import whole_number
from subgoal.runs.tables import EVALUATIONS, LEARNING, METRICS, TIMING, headers, read_table
from subgoal.settings.parsing import section
from subgoal.settings.presets import Agent
from subgoal.settings.records import LONGEST_EPISODE, TrainingSettings
from subgoal.tasks.builtin.catalogue import TASKS
from subgoal.tasks.goal_file import with_goals
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.lookup import find_task
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task
from subgoal.training.driver import EvaluationRequest, closing
from subgoal.training.evaluation import SeedResult, default_episodes, evaluate
from subgoal.training.policy_evaluation import EPISODES, evaluate_policy
from subgoal.training.rollout import Episode, play
from subgoal.training.runtime import make_driver
from subgoal.training.state import State, TrainStates, state_shapes
from subgoal.training.steps import EvaluationMode

_MAX_EPISODES = 10_000_000


class Summary(msgspec.Struct):
    task: str
    agent: str
    seconds: float
    seeds: list[SeedResult]
    findings: list[Finding] = []


class Run:
    """A run folder, opened. `train` and `load` give one.

    Attributes:
        path: The folder.
        seeds: Those that were trained.
        manifest: What `run.json` holds.
        spec: How the task is read.
        stored_settings: By dotted key.
    """

    def __init__(
        self,
        path: Path,
        task: Task | None = None,
        spec: TaskSpec | None = None,
        agent: Agent | None = None,
    ) -> None:
        """`spec` is that of `task`, which may differ from the trained one in its time limit."""
        self.path, self.manifest = path, folder.read_manifest(path)
        self.seeds, self.spec = self.manifest.seeds, self.manifest.spec
        self.stored_settings = folder.read_settings(path, self.manifest)
        self._task, self._own_agent, self._adapted = task, agent, dict[str, object]()
        if spec and spec.max_steps != self.spec.max_steps:
            self.spec = msgspec.structs.replace(self.spec, max_steps=spec.max_steps)
            self._adapted["training.max_steps"] = min(
                spec.max_steps or TrainingSettings().max_steps, LONGEST_EPISODE
            )
        if spec and not spec.compiled:
            self._adapted["training.driver"] = "host"

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        from subgoal.runs.display import show_run  # It draws, and Matplotlib is slow to import.

        return show_run(self)

    @cached_property
    def settings(self) -> Settings:
        """As values. An agent with components of your own has to be given to `load` for this."""
        return with_code(self.stored_settings | self._adapted, self._own_agent, self.manifest.spec)

    @cached_property
    def agent(self) -> AgentSpec:
        """Its levels and their sizes."""
        return AgentSpec(self.settings, self.spec)

    @cached_property
    def known_task(self) -> Task | None:
        """The task that was passed in, or one that can be made without importing anything."""
        source = self.manifest.source
        if self._task is None and source and (source in TASKS or source in gym.registry):
            found = find_task(source, section(self.stored_settings, "task"))
            return with_goals(found, self.manifest.goals or None)
        return self._task

    @property
    def task(self) -> Task:
        """The task. One of your own has to be given to `load`."""
        if self.known_task is None:
            raise UsageError(
                f"{self.path} was trained on your own task, and a run folder holds no code. "
                "Name the task again: --task file.py:name, or load(path, task=...)."
            )
        return self.known_task

    @property
    def summary(self) -> Summary:
        """The greedy evaluation that ended training."""
        if not (path := self.path / folder.SUMMARY).exists():
            raise UsageError(
                f"{self.path} has not finished, or has lost its {folder.SUMMARY}. "
                "Run its training command again."
            )
        return folder.read_json(path, Summary)

    @property
    def parameters(self) -> int:
        """How many weights one seed has."""
        return self.manifest.parameters or self.agent.count_weights()

    def metrics(self, columns: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """One entry per training episode, by column. `pandas.DataFrame` takes it as it is.

        Args:
            columns: Read only these, which is quicker for a long run.
        """
        return self._table(METRICS, columns)

    def evaluations(self) -> dict[str, np.ndarray]:
        """The short greedy evaluations made during training."""
        return self._table(EVALUATIONS)

    def learning_metrics(self) -> dict[str, np.ndarray]:
        """Each level's loss, entropy, gradient norm, schedules and so on, as in `learning.csv`."""
        return self._table(LEARNING)

    def timing(self) -> dict[str, np.ndarray]:
        """The seconds of wall time at which each seed had trained so many steps and episodes."""
        return self._table(TIMING)

    def policy(
        self,
        seed: int | None = None,
        sample: bool = False,
        sample_seed: int | None = None,
        grammar: GrammarSource | None = None,
    ) -> Policy:
        """The trained agent, to use one step at a time.

        Args:
            seed: A trained seed; by default the first.
            sample: Draw the choices, and not take the likeliest.
            sample_seed: Makes those draws repeat. Without it they differ each time.
            grammar: A grammar, or its file, to choose the goals in place of the meta-controller.

        Example:
            >>> run = subgoal.train("corridor")
            >>> policy, env = run.policy(), run.task.make_env()
            >>> observation, info = env.reset()
            >>> env.action_space.contains(policy.act(observation, info))
            True
        """
        if sample_seed is not None:
            sample_seed = whole_number("sample_seed", sample_seed, 0, 2**63)
            if not sample:
                raise UsageError("A sample_seed needs sample=True.")
        rng = np.random.default_rng(sample_seed) if sample else None
        agent, networks, program = player_of(self, seed, grammar)
        return Policy(agent, networks, self.known_task, rng, program)

    def rollout(
        self,
        seed: int | None = None,
        sample: bool = False,
        env_seed: int = 0,
        sample_seed: int | None = None,
        grammar: GrammarSource | None = None,
    ) -> Episode:
        """One episode, step by step, with goals and why each option ended.

        Args:
            seed: A trained seed; by default the first.
            sample: Draw the choices, and not take the likeliest.
            env_seed: Of the environment's reset.
            sample_seed: Makes those draws repeat. Without it they differ each time.
            grammar: A grammar, or its file, to choose the goals in place of the meta-controller.
        """
        with closing(self.task.make_env()) as env:
            return play(self.policy(seed, sample, sample_seed, grammar), self.task, env, env_seed)

    def evaluate(
        self,
        episodes: int | None = None,
        sample: bool = False,
        order: Sequence[str] | None = None,
        progress: bool = False,
        grammar: GrammarSource | None = None,
    ) -> list[SeedResult]:
        """Every seed on fresh episodes.

        Args:
            episodes: By default 1,000, or 100 with a slow environment or a grammar.
            sample: Draw the choices, and not take the likeliest.
            order: Goals for the controller to play alone. It pursues each until it is reached, and
                then the task's own reward if it has learned to, or else the last goal.
            progress: Print lines on standard error.
            grammar: A grammar, or its file, to choose the goals in place of the meta-controller.
        """
        if order is not None and grammar is not None:
            raise UsageError("Give an order of goals or a grammar, not both.")
        mode = EvaluationMode(sample, () if order is None else self._number_goals(order))
        seconds = infer_spec(self.task).step_seconds
        if episodes is None:
            episodes = (
                default_episodes(seconds, self.task.compiled) if grammar is None else EPISODES
            )
        episodes = whole_number("episodes", episodes, 1, _MAX_EPISODES)
        requests, trained, ticker = {}, {}, evaluation_progress() if progress else None
        with Checkpoint(self.path) as saved:
            for seed in self.seeds:
                levels, experience, _ = saved.read(seed, self._learned, self.agent)
                notes = saved.metadata.seeds.get(seed) if mode == EvaluationMode() else None
                returns = notes.recent_returns if notes else ()
                networks = self.agent.eval_params(levels)
                requests[seed] = EvaluationRequest(
                    networks, episodes, math.inf, returns, mode, ticker
                )
                trained[seed] = int(experience.progress.steps), int(experience.progress.episodes)
        if grammar is None:
            with closing(make_driver(self.task, self.agent, self.settings, seconds)) as driver:
                found = evaluate(driver, self.agent, requests, "later")
        else:
            found = {}
            for seed in self.seeds:
                policy = self.policy(seed, sample, seed if sample else None, grammar)
                found[seed] = evaluate_policy(policy, self.task, episodes, seed, ticker)
        return [evaluation.of_seed(seed, *trained[seed]) for seed, evaluation in found.items()]

    def _number_goals(self, order: Sequence[str]) -> tuple[int, ...]:
        _refuse_if_flat(self)
        names = [self.spec.goal_names[goal] for goal in self.agent.levels[0].spec.goals]
        for name in order or [""]:
            if name not in names:
                raise unknown("goal", name, names)
        own = [self.agent.own_goal] * self.settings.goals.own_goal
        return (*map(names.index, order), *own)

    def train_states(self, seed: int | None = None) -> TrainStates:
        """Each level's weights and optimiser, from the controller up.

        Args:
            seed: A trained seed; by default the first.
        """
        if seed is not None and seed not in self.seeds:
            first, last = self.seeds[0], self.seeds[-1]
            raise UsageError(f"{self.path} has no seed {seed}. It has {first} to {last}.")
        with Checkpoint(self.path) as saved:
            return saved.read(
                self.seeds[0] if seed is None else seed, self._learned, self.agent
            ).levels

    @cached_property
    def _learned(self) -> State:
        """The shapes of a state, without its buffers, episodes and rewards."""
        levels, experience, _ = state_shapes(self.agent)
        learned = tuple(level and level._replace(reward_state=None) for level in levels)
        return State(learned, experience._replace(buffers=(), carry=None), None)  # type: ignore[arg-type]

    def _table(self, name: str, only: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        with Checkpoint(self.path) as saved:
            header, mark = (
                headers(self.manifest, saved.metadata)[name],
                saved.metadata.tables.get(name),
            )
        return read_table(self.path / name, header, mark, only)


def player_of(run: Run, seed: int | None, grammar: GrammarSource | None) -> Player:
    if grammar is not None:
        _refuse_if_flat(run)
    program = None if grammar is None else as_program(grammar, run.agent)
    return Player(run.agent, run.agent.eval_params(run.train_states(seed)), program)


def _refuse_if_flat(run: Run) -> None:
    if not run.settings.goals.hierarchy:
        raise UsageError(f"{run.path} holds a flat agent, which cannot be given goals.")


def load(
    path: str | Path, task: str | Path | Task | None = None, agent: AgentSource | None = None
) -> Run:
    """Open a run folder. It holds no code, so a task or components of your own are passed again.

    Args:
        path: The folder.
        task: As `train` takes it. Its tables and summary open without it.
        agent: As `train` takes it, if the run has an encoder, a memory or a learner of your own.

    Example:
        >>> path = subgoal.train("corridor").path
        >>> subgoal.load(path).evaluate(episodes=10)[0].mean_return
        1.0
    """
    own = None if agent is None else find_agent(agent)
    run = Run(Path(path).expanduser(), agent=own)
    if task is None:
        return run
    same = task == run.manifest.source
    found = find_task(task, section(run.stored_settings, "task") if same else None)
    found = with_goals(found, run.manifest.goals or None)
    spec = infer_spec(found).spec
    if difference := folder.spec_difference(run.spec, spec):
        raise UsageError(f"{path} was trained on another task: {difference}. Pass that task.")
    return Run(run.path, found, spec, own)


def reopened(
    run: Run | str | Path, task: str | Path | Task | None, agent: AgentSource | None = None
) -> Run:
    """A folder, opened; or an open run, with whatever of its code is given anew."""
    if not isinstance(run, Run):
        return load(run, task, agent)
    if task is None and agent is None:
        return run
    return load(run.path, task or run._task, agent or run._own_agent)
