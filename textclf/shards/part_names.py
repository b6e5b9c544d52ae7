"""The parts of a split, by name and by number."""

PARTS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(len(PARTS))
