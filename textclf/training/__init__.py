"""From shards to a finished run."""
