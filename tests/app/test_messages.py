from threading import Event
from threading import enumerate as threads

import pytest

from cnae_lib.app.messages import clock


def test_the_clock_ticks_while_work_goes_on(monkeypatch):
    ticked = Event()
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("tqdm.tqdm.update", lambda *_: ticked.set())
    with clock("Fitting"):
        assert ticked.wait(60)


def test_an_interruption_stops_the_clock(monkeypatch):
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    before = set(threads())
    with pytest.raises(KeyboardInterrupt), clock("Fitting"):
        raise KeyboardInterrupt
    assert set(threads()) <= before
