"""Many runs, their statistics, and the published experiments."""
