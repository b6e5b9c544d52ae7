"""The linear member's solver, as compiled code."""
