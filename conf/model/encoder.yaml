# @package _global_
# A fine-tuned transformer, blended with the linear baseline. It needs: pip install '.[encoder]'
# textclf/members/encoder/tuned.py chooses the rest. Scores and times: docs/accuracy.md.
model:
  name: encoder
  members: [encoder]
  baseline: true
split:
  folds: 1  # Five more trainings would be more waiting than a run says to expect.
train:
  adapt: true
  warmup: 0.08
  rare_label_weight: 0.2
