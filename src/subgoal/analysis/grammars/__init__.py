"""The paper's grammars: reading them, deriving their strings, and writing them for trajectories."""
