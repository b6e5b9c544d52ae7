"""What a run or an evaluation leaves for people to read: one page and three tables."""

PAGE = "report.html"
LABELS, LABEL_ERRORS, MISTAKES = "labels.csv", "label_errors.csv", "mistakes.csv"
