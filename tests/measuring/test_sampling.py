"""When timing stops, with clocks that are made up."""

import itertools

import pytest

from tvmreg.measuring import sampling


@pytest.fixture
def timer(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(sampling.time, "monotonic", lambda: now[0])

    def made(seconds):
        def run(repeats):
            times = list(itertools.islice(seconds, repeats))
            now[0] += sum(times)
            return times

        return run

    return made


def test_warming_up_and_outliers_do_not_count(timer):
    seconds = itertools.chain([3.0, 0.02], itertools.cycle([0.0099, 0.01, 0.0101, 0.01, 0.5]))
    (timing,) = sampling.timed([timer(seconds)])
    assert (timing.seconds, timing.is_steady) == (0.01, True)
    assert timing.spread == pytest.approx(0.01)


def test_it_goes_on_while_the_times_drift_and_then_says_so(timer):
    (steady,) = sampling.timed([timer(itertools.repeat(0.01))])
    (drifting,) = sampling.timed([timer(0.01 + n / 1e5 for n in itertools.count())])
    assert (steady.is_steady, drifting.is_steady) == (True, False)
    assert drifting.runs > 3 * steady.runs


def test_times_that_scatter_around_one_median_are_not_steady(timer):
    (timing,) = sampling.timed([timer(itertools.cycle([0.006, 0.01, 0.014]))])
    assert (timing.seconds, timing.is_steady) == (0.01, False)
