import subprocess
import sys

import pytest

FORKING = """
import os, signal, sys, threading, textclf
model, texts = textclf.load(sys.argv[1]), ["my invoice is wrong and the parcel late " * 20] * 300
expected, is_over = model.predict_proba(texts[:40]), threading.Event()

def keep_predicting():
    while not is_over.is_set():
        model.predict(texts)

threads = [threading.Thread(target=keep_predicting) for _ in range(2)]
[thread.start() for thread in threads]
statuses = []
for _ in range(8):
    is_over.wait(0.03)
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(abs(model.predict_proba(texts[:40]) - expected).max() > 1e-5))
    statuses.append(os.waitpid(child, 0)[1])
    if statuses[-1]:
        break
is_over.set()
sys.exit(any(statuses))
"""


@pytest.mark.parametrize("folder", ["run", "export"])
def test_a_child_predicts_although_other_threads_did_when_it_was_forked(folder, shipped):
    subprocess.run(
        [sys.executable, "-c", FORKING, getattr(shipped, folder)], check=True, timeout=300
    )
