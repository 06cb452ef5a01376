import numpy as np
import pytest

from nevisim.simulator.generated.booking import open_book, take_slot


def take(book, ready):
    return [take_slot(book, day) for day in ready]


def test_by_hand():
    book = open_book(2)
    assert take(book, [0, 0, 0, 0, 0, 1]) == [0, 0, 1, 1, 2, 2]
    assert take(book, [2, 9, 9, 9]) == [3, 9, 9, 10]
    assert take(open_book(None), [2, 2, 2]) == [2, 2, 2]


@pytest.mark.parametrize(
    ("per_day", "days"), [(0.2, [0, 5, 10, 15]), (0.1, [0, 10, 20, 30]), (1.5, [0, 0, 1, 2])]
)
def test_fractional_capacity(per_day, days):
    assert take(open_book(per_day), [0, 0, 0, 0]) == days


@pytest.mark.parametrize("load", [0.5, 0.8])
def test_waits_follow_pollaczek_khinchine(load):
    """Poisson arrivals and one place a day: the mean wait is load / (2 (1 - load)) days."""
    days = np.arange(200_000)
    ready = days.repeat(np.random.default_rng(0).poisson(load, len(days)))
    given = take(open_book(1), ready.tolist())
    assert (given - ready).mean() == pytest.approx(load / (2 * (1 - load)), rel=0.03)
