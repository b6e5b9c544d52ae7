import os
import stat
import tempfile
from pathlib import Path

import pytest

from textclf.system.permissions import no_more_readable_than


@pytest.mark.parametrize(
    ("folder", "file", "expected"),
    [(0o755, 0o644, 0o644), (0o755, 0o640, 0o640), (0o755, 0o600, 0o600), (0o700, 0o644, 0o600)],
)
def test_a_new_file_is_as_readable_as_its_source_and_the_folders_above_that(folder, file, expected):
    earlier = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "in").mkdir(folder)
        (home / "in/a").touch(file)
        with no_more_readable_than([home / "in/a"], home / "b"):
            (home / "b").touch()
        assert stat.S_IMODE((home / "b").stat().st_mode) == expected
    assert os.umask(earlier) == 0o022
