"""The built-in tasks. They use the framework as a user's own task does."""
