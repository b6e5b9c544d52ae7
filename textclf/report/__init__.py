"""What a run or an evaluation leaves for people to read: one page and two tables."""

PAGE, LABELS, LABEL_ERRORS = ("report.html", "labels.csv", "label_errors.csv")
