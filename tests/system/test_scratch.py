import os
import subprocess
import sys

PROGRAM = (
    "from textclf.system.scratch import *; print(new_scratch_folder().parent, flush=True); input()"
)


def test_a_killed_process_leaves_its_folder_only_until_the_next_one_starts(tmp_path):
    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        process = subprocess.Popen([sys.executable, "-c", PROGRAM], env=environment, **pipes)
        return process, process.stdout.readline().strip()

    (living, kept), (killed, left) = start(), start()
    killed.kill()
    killed.communicate()
    for folder in (kept, left):
        os.utime(folder, (0, 0))
    start()[0].communicate("\n")
    assert [str(path) for path in tmp_path.iterdir()] == [kept]
    living.communicate("\n")
    assert not list(tmp_path.iterdir())
