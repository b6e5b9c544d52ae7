"""A job of several workers. The chief does what a lone process would, and the others only train."""

from collections.abc import Callable

from textclf.config import Config, flatten, given
from textclf.errors import StorageError
from textclf.members.lstm.loop import assist
from textclf.members.lstm.tensorflow.replicas import Team, watching_workers
from textclf.shards.folder import Shards
from textclf.system import console, process
from textclf.system.storage import user_path


def take_part(config: Config, launcher: str, lead: Callable[[Team], None]) -> None:
    team = Team.connect(config, launcher)
    with watching_workers():
        lead(team) if team.rank == 0 else _follow(config, team)
        with process.killable():
            team.share()  # Nobody leaves, or reports success, before the run is written.


def call_to_train(team: Team, config: Config, shards: Shards) -> None:
    plan = {"folder": str(shards.folder.absolute()), "config": config.model_dump()}
    team.share(plan | {"fingerprint": shards.manifest["fingerprint"]})


def _follow(own: Config, team: Team) -> None:
    """Take the settings and the weights from the chief. Only the shards must be within reach."""
    console.say(f"This is worker {team.rank}. The chief prepares the run, and writes it.")
    with process.killable():
        plan = team.share()
    config = Config.model_validate(plan["config"] | {"device": own.device, "threads": own.threads})
    used = flatten(config.model_dump())
    if ignored := [k for k, value in given(own).items() if used[k] != value and k != "shard.dir"]:
        console.warn(f"The chief's {', '.join(ignored)} count, and not this worker's.")
    shards = Shards.open(user_path(own.shard.dir or plan["folder"]))
    if shards.manifest["fingerprint"] != plan["fingerprint"]:
        raise StorageError(
            f"{shards.folder} is not the chief's {plan['folder']}. Copy that here, or put it "
            "where all workers see it."
        )
    with shards.held():
        shards.verify()
        assist(config, shards, team)
