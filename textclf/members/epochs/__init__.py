"""What members that train in epochs share: the steps, validation, the log and checkpoints."""
