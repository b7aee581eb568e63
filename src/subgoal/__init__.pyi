# Every public name. Type checkers read this file, and so does the lazy loader.

from .agents.policy import Policy as Policy
from .analysis.grammars.derivation import derive as derive, derives as derives
from .analysis.grammars.grammar import Grammar as Grammar
from .analysis.grammars.reading import parse_grammar as parse_grammar, read_grammar as read_grammar
from .analysis.grammars.trajectories import find_clash as find_clash, grammar_for as grammar_for
from .analysis.machines.machine import Machine as Machine, MachineRule as MachineRule
from .analysis.machines.stacking import fold as fold
from .analysis.solving.solver import solve as solve
from .errors import SubgoalError as SubgoalError, TaskError as TaskError, UsageError as UsageError
from .learners.batch import Batch as Batch
from .learners.learner import Learner as Learner, TrainState as TrainState
from .learners.policy_gradient import ActorCritic as ActorCritic, Reinforce as Reinforce
from .learners.ppo import PPO as PPO
from .learners.q_learning import QLearning as QLearning
from .learners.returns import gae as gae, td_errors as td_errors
from .learners.rewards import Reward as Reward
from .learners.samplers import Episodes as Episodes, Replay as Replay, Rollouts as Rollouts
from .learners.spec import LevelSpec as LevelSpec, Progress as Progress
from .learners.transition import Feedback as Feedback, Transition as Transition
from .networks.encoder import Encoder as Encoder
from .networks.inputs import Inputs as Inputs, InputSpec as InputSpec
from .networks.layers import Head as Head
from .networks.memory import GRU as GRU, LSTM as LSTM, Memory as Memory
from .networks.network import Network as Network
from .reports.animation import watch as watch
from .runs.check import check as check
from .runs.discovery import discover as discover
from .runs.explanation import explain as explain
from .runs.run import Run as Run, load as load
from .runs.train import train as train
from .settings.presets import Agent as Agent
from .studies.compare import compare as compare
from .studies.findings import Study as Study, load_study as load_study
from .studies.study import reproduce as reproduce, study as study
from .studies.write_up.report import report as report
from .tasks.jax_env import FiniteEnv as FiniteEnv, JaxEnv as JaxEnv, Outcome as Outcome
from .tasks.lookup import find_task as find_task
from .tasks.task import Goal as Goal, Task as Task

__version__: str
