"""What the report of a study or a run says."""
