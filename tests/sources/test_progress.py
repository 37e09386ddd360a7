import threading

from srdata._base import progress
from srdata._base.progress import progress_bar, shown_progress


def test_a_short_wait_shows_nothing(capsys):
    assert list(shown_progress("abc", "Listing")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")


def test_a_long_wait_within_a_command_reaches_the_log(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    with progress_bar("Packing") as report:
        assert list(shown_progress("abc", "In [red]\x1b")) == ["a", "b", "c"]
        print("a result")
        report(7, 7)
    out, error = capsys.readouterr()
    assert out == "a result\n"
    assert "In [red]\\x1b" in error and "2/3" in error and "7/7" in error


def test_a_wait_that_is_broken_off_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    before = set(threading.enumerate())
    for item in shown_progress("abc", "Listing"):
        if item == "b":
            break
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
