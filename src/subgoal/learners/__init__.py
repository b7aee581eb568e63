"""The learning algorithms. None of them knows which level it serves."""
