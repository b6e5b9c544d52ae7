"""Try other settings and members against the clock, and finish the best as an ordinary run."""
