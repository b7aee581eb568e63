"""Hierarchical reinforcement learning with memory."""

import lazy_loader

from subgoal.tasks.registration import register_with_gymnasium

__version__ = "0.1.0"

# JAX takes a second to import, so each name in __init__.pyi is loaded when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_with_gymnasium()
