"""The built-in tasks as batches in NumPy, which is the fastest form that RecurrentPPO can take.

`check_numpy_tasks.py` holds them equal to ours.
"""

import numpy as np

SIDE, VIEW, PIXELS = 11, 5, 44
# A second ring of wall keeps every window inside the map.
WIDTH = SIDE + 2
WALL, OBSTACLE, BLUE, GREEN, FLOOR, AGENT = range(6)
COLOURS = np.array([(128,) * 3, (255, 0, 0), (0, 0, 255), (0, 255, 0), (255,) * 3, (0,) * 3], "u1")
EMPTY_MAP = np.pad(np.full((SIDE - 2, SIDE - 2), FLOOR), 2, constant_values=WALL).ravel()
FLOOR_CELLS = np.flatnonzero(EMPTY_MAP == FLOOR)
MOVES = np.array([-WIDTH, WIDTH, -1, 1])
OFFSETS = np.arange(VIEW) - VIEW // 2
WINDOW = (OFFSETS[:, None] * WIDTH + OFFSETS).ravel()


class Gridworld:
    actions, limit = 4, 50
    CHANNELS = np.eye(FLOOR + 1, FLOOR, dtype=np.float32)

    def __init__(self, count, seed):
        self.rng, self.each = np.random.default_rng(seed), np.arange(count)
        self.maps = np.tile(EMPTY_MAP, (count, 1))
        self.agent, self.moves, self.collected = np.zeros((3, count), int)
        self.in_order, self.success = np.zeros((2, count), bool)
        self.reached = np.zeros((count, 2), bool)

    def reset(self, which):
        draws = self.rng.random((len(which), len(FLOOR_CELLS)))
        cells = FLOOR_CELLS[draws.argsort(axis=1)[:, :5]]
        self.maps[which] = EMPTY_MAP
        self.maps[which[:, None], cells[:, 1:]] = OBSTACLE, OBSTACLE, BLUE, GREEN
        self.agent[which], self.in_order[which] = cells[:, 0], True
        self.moves[which] = self.collected[which] = self.reached[which] = 0

    def step(self, actions):
        target = self.agent + MOVES[actions]
        found = self.maps[self.each, target]
        self.agent = np.where(found == WALL, self.agent, target)
        bumped = np.flatnonzero(found == OBSTACLE)
        free = self.maps[bumped] == FLOOR
        self.maps[bumped, (self.rng.random(free.shape) * free).argmax(axis=1)] = OBSTACLE
        self.maps[self.each, self.agent] = FLOOR
        self.reached = found[:, None] == (BLUE, GREEN)
        touched = self.reached.any(axis=1)
        self.in_order &= ~touched | (found == BLUE + self.collected)
        self.collected += touched
        self.moves += 1
        ended = self.collected == 2
        self.success = ended & self.in_order
        rewards = touched * np.where(self.in_order, 1, 0.01) - (found == OBSTACLE)
        return rewards, ended, self.moves >= self.limit

    def window(self):
        return self.maps[self.each[:, None], self.agent[:, None] + WINDOW]

    def observe(self):
        return self.CHANNELS.take(self.window(), axis=0).reshape(len(self.each), -1)


class PixelGridworld(Gridworld):
    REPEATS = np.bincount(np.arange(PIXELS) * VIEW // PIXELS)

    def observe(self):
        """Channels first, as PyTorch wants them."""
        window = self.window()
        window[:, len(WINDOW) // 2] = AGENT
        small = COLOURS[window].transpose(0, 2, 1).reshape(-1, 3, VIEW, VIEW)
        return small.repeat(self.REPEATS, axis=3).repeat(self.REPEATS, axis=2)


class GoalsAsActions:
    """Each action is a whole scripted walk, and `stage` counts progress toward the reward."""

    def __init__(self, count, seed):
        self.place, self.stage, self.choices = np.zeros((3, count), int)
        self.reached = np.zeros((count, 0), bool)
        self.one_hot = np.eye(self.actions, dtype=np.float32)

    def reset(self, which):
        self.place[which], self.stage[which], self.choices[which] = self.start, 0, 0

    def step(self, actions):
        self.stage += self.advances(actions) & (self.stage < self.stages)
        self.place = actions.copy()
        self.choices += 1
        left = self.place == self.exit
        self.success = left & (self.stage == self.stages)
        rewards = np.where(self.success, 1, left * self.consolation)
        return rewards, left | (self.choices >= self.limit), np.zeros_like(left)

    def observe(self):
        return self.one_hot[self.place]


class Corridor(GoalsAsActions):
    actions, start, exit, stages, consolation, limit = 7, 3, 0, 2, 0.01, 20

    def advances(self, actions):
        return (actions == 6) & (self.place != 6)


class LandmarkGrid(GoalsAsActions):
    actions, start, exit, stages, consolation, limit = 5, 0, 4, 6, 0.0, 60
    TOUR = np.array([1, 0, 2, 0, 3, 0, -1])

    def advances(self, actions):
        # The way out leads through home.
        return np.where(actions == self.exit, 0, actions) == self.TOUR[self.stage]
