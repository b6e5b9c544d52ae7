"""What a run or an evaluation leaves for people to read: one page and three tables."""

PAGE, LABELS, LABEL_ERRORS, MISTAKES = (
    "report.html",
    "labels.csv",
    "label_errors.csv",
    "mistakes.csv",
)
