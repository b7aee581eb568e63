# Every public name. Type checkers read this file, and so does the lazy loader.

from .agents.policy import Choice as Choice, Policy as Policy
from .agents.settings import (
    ControllerSettings as ControllerSettings,
    GoalSettings as GoalSettings,
    LevelSettings as LevelSettings,
    Settings as Settings,
)
from .agents.spec import AgentSpec as AgentSpec, Level as Level
from .analysis.checking.findings import Finding as Finding, GoalOdds as GoalOdds
from .analysis.grammars.derivation import (
    Derivation as Derivation,
    Derivations as Derivations,
    derive as derive,
    derives as derives,
)
from .analysis.grammars.grammar import (
    Arrive as Arrive,
    Choose as Choose,
    End as End,
    Grammar as Grammar,
    Start as Start,
    Stuck as Stuck,
    Violation as Violation,
)
from .analysis.grammars.reading import parse_grammar as parse_grammar, read_grammar as read_grammar
from .analysis.grammars.symbols import Punctuation as Punctuation
from .analysis.grammars.trajectories import (
    Clash as Clash,
    Place as Place,
    find_clash as find_clash,
    grammar_for as grammar_for,
)
from .analysis.machines.arguments import ArgumentAccount as ArgumentAccount, WordRule as WordRule
from .analysis.machines.explanation import (
    Counterexample as Counterexample,
    Explanation as Explanation,
    Score as Score,
)
from .analysis.machines.machine import Machine as Machine, MachineRule as MachineRule
from .analysis.machines.stacking import fold as fold
from .analysis.solving.memoryless import Bounds as Bounds
from .analysis.solving.solver import Solution as Solution, solve as solve
from .errors import SubgoalError as SubgoalError, TaskError as TaskError, UsageError as UsageError
from .learners.batch import Batch as Batch
from .learners.buffer import ReplayBuffer as ReplayBuffer
from .learners.discounts import Discounts as Discounts
from .learners.events import EventIndex as EventIndex
from .learners.learner import (
    Heads as Heads,
    Hints as Hints,
    Learner as Learner,
    TrainState as TrainState,
)
from .learners.policy_gradient import ActorCritic as ActorCritic, Reinforce as Reinforce
from .learners.popart import PopArt as PopArt
from .learners.ppo import PPO as PPO, PPOState as PPOState, Targets as Targets
from .learners.q_hindsight import QHindsight as QHindsight
from .learners.q_lambda import QLambda as QLambda
from .learners.q_learning import QLearning as QLearning
from .learners.repertoire import Repertoire as Repertoire
from .learners.returns import gae as gae, td_errors as td_errors
from .learners.rewards import PlainPay as PlainPay, Reward as Reward
from .learners.samplers import (
    Episodes as Episodes,
    EventReplay as EventReplay,
    Replay as Replay,
    Rollouts as Rollouts,
)
from .learners.spec import (
    Averages as Averages,
    LevelSpec as LevelSpec,
    Progress as Progress,
    WithArgument as WithArgument,
)
from .learners.transition import (
    Arguments as Arguments,
    Events as Events,
    Feedback as Feedback,
    Transition as Transition,
)
from .learners.visits import Visit as Visit
from .networks.distributions import (
    Categorical as Categorical,
    Gaussian as Gaussian,
    Product as Product,
)
from .networks.encoder import Encoder as Encoder
from .networks.inputs import Inputs as Inputs, InputSpec as InputSpec
from .networks.layers import MLP as MLP, Dense as Dense, Head as Head
from .networks.memory import GRU as GRU, LSTM as LSTM, Memory as Memory
from .networks.network import Network as Network
from .networks.q_head import QHead as QHead, QOutputs as QOutputs
from .reports.animation import watch as watch
from .runs.check import Check as Check, Firing as Firing, GivenRoute as GivenRoute, check as check
from .runs.discovery import Discovery as Discovery, discover as discover
from .runs.explanation import explain as explain
from .runs.export import export as export
from .runs.folder import Manifest as Manifest, Origin as Origin
from .runs.monitors import Status as Status
from .runs.run import Run as Run, Summary as Summary, load as load
from .runs.train import train as train
from .settings.presets import Agent as Agent
from .settings.records import RunSettings as RunSettings, TrainingSettings as TrainingSettings
from .studies.cells import Cell as Cell
from .studies.claims import Comparison as Comparison, Judgement as Judgement
from .studies.compare import compare as compare
from .studies.design import Claim as Claim, Design as Design, Scale as Scale, When as When
from .studies.digest import Digest as Digest, Request as Request, SeedDigest as SeedDigest
from .studies.findings import Failure as Failure, Study as Study, load_study as load_study
from .studies.ranking import Standing as Standing
from .studies.scores import CellResult as CellResult
from .studies.statistics import Arrival as Arrival, Estimate as Estimate
from .studies.study import reproduce as reproduce, study as study
from .studies.write_up.report import report as report
from .tasks.arguments import Achieved as Achieved
from .tasks.conditions import Condition as Condition, Digit as Digit
from .tasks.goal_file import GoalEntry as GoalEntry
from .tasks.jax_env import FiniteEnv as FiniteEnv, JaxEnv as JaxEnv, Outcome as Outcome
from .tasks.lookup import find_task as find_task
from .tasks.spec import (
    ActionSpec as ActionSpec,
    ArgumentSpec as ArgumentSpec,
    ArraySpec as ArraySpec,
    GoalSpec as GoalSpec,
    TaskSpec as TaskSpec,
)
from .tasks.task import Goal as Goal, Task as Task
from .training.evaluation import (
    Evaluation as Evaluation,
    GoalDiagnosis as GoalDiagnosis,
    SeedResult as SeedResult,
)
from .training.rollout import Episode as Episode, Option as Option, Step as Step

__version__: str
