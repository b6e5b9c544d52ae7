import json

import pytest

from textclf.errors import ConfigError
from textclf.system.cluster import slurm_tf_config


@pytest.mark.parametrize(
    ("host_list", "expected"),
    [
        ("localhost", "localhost"),
        ("node[9-10]", "node9 node10"),
        ("c[1-2]-ib", "c1-ib c2-ib"),
        ("b1,a[3,08-10],c[07]", "b1 a3 a08 a09 a10 c07"),
        ("r[1-2]n[01-02].lab", "r1n01.lab r1n02.lab r2n01.lab r2n02.lab"),
    ],
)
def test_a_host_list_is_expanded_in_its_own_order(host_list, expected, step):
    step.setenv("SLURM_STEP_NODELIST", host_list)
    step.setenv("SLURM_STEP_TASKS_PER_NODE", f"1(x{len(expected.split())})")
    step.setenv("SLURM_PROCID", "0")
    addresses = json.loads(slurm_tf_config())["cluster"]["worker"]
    assert [address.partition(":")[0] for address in addresses] == expected.split()


@pytest.fixture
def step(monkeypatch):
    variables = {
        "JOB_ID": "751",
        "STEP_NODELIST": "n[9-11]",
        "STEP_TASKS_PER_NODE": "2(x2),1",
        "PROCID": "2",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    return monkeypatch


def test_each_task_has_its_node_and_a_port_of_its_own(step):
    step.setenv("SLURMD_NODENAME", "n10")
    addresses = ["n9:20016", "n9:20017", "n10:20016", "n10:20017", "n11:20016"]
    task = {"type": "worker", "index": 2}
    assert json.loads(slurm_tf_config()) == {"cluster": {"worker": addresses}, "task": task}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("SLURMD_NODENAME", "n11", "--distribution=block"), ("SLURM_STEP_NODELIST", "n9", "srun")],
)
def test_a_step_that_would_hang_is_refused(name, value, message, step):
    step.setenv(name, value)
    with pytest.raises(ConfigError, match=message):
        slurm_tf_config()
