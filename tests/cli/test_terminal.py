from contextlib import nullcontext

import pytest

from textclf.cli import terminal
from textclf.system import log


def test_users_text_stays_text(capsys):
    terminal.table(["label", "count"], [["[bold]:smile:\x1b[2J", 1234]])
    assert "[bold]:smile:\\x1b[2J   1,234" in capsys.readouterr().out


def test_results_and_progress_go_to_their_own_streams_without_control_characters(capsys):
    terminal.result("a\x1b[2J\nb")
    log.warn("c\u202e\r")
    assert capsys.readouterr() == ("a\\x1b[2J\nb\n", "Warning: c\\u202e\\r\n")


def test_quiet_hides_progress_and_raises_warnings(capsys):
    with log.quiet(), pytest.warns(UserWarning, match="mind this"):
        log.info("working")
        log.warn("mind this")
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("names", "joined"), [([], ""), (["a", "b"], "a, b"), (["a", "b", "c"], "a, b, …")]
)
def test_some_names_end_in_an_ellipsis_only_if_there_are_more(names, joined):
    assert log.some(names, 2) == joined


@pytest.mark.parametrize(
    ("total", "lines"),
    [
        (None, ["2,000  40 labels/s", "4,000  20 labels/s"]),
        (6000, ["2,000/6,000  40 labels/s  01:40 left", "4,000/6,000  20 labels/s  01:40 left"]),
    ],
)
def test_a_log_gets_the_rate_and_the_time_left_now_and_then(total, lines, capsys, monkeypatch):
    now = 0
    monkeypatch.setattr("rich.console.monotonic", lambda: now)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with log.progress("Fitting", total, "labels") as advance:
        for seconds in (1, 49, 1, 149):
            now += seconds
            advance(1000)
    assert capsys.readouterr().err.splitlines() == [f"Fitting  {line}" for line in lines]


def test_threads_are_as_quiet_as_their_caller(capsys):
    for is_quiet, message in [(True, "hidden"), (False, "shown")]:
        with log.quiet() if is_quiet else nullcontext(), log.thread_pool(1) as pool:
            pool.submit(log.info, message).result()
    assert capsys.readouterr().err == "shown\n"
