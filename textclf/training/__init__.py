"""From a dataset to a finished run. Start at `training.train`."""
