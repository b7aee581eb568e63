"""An agent is a stack of levels, and `act` is what it does."""
