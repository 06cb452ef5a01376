import numpy as np
import pytest

from nevisim.simulator.generated.booking import Book


def test_by_hand():
    book = Book(2)
    assert book.take(np.array([0, 0, 0, 0, 0, 1])).tolist() == [0, 0, 1, 1, 2, 2]
    assert book.take(np.array([2, 9, 9, 9])).tolist() == [3, 9, 9, 10]


@pytest.mark.parametrize(
    ("per_day", "days"), [(0.2, [0, 5, 10, 15]), (0.1, [0, 10, 20, 30]), (1.5, [0, 0, 1, 2])]
)
def test_fractional_capacity(per_day, days):
    assert Book(per_day).take(np.zeros(4, int)).tolist() == days


@pytest.mark.parametrize("load", [0.5, 0.8])
def test_waits_follow_pollaczek_khinchine(load):
    """Poisson arrivals and one place a day: the mean wait is load / (2 (1 - load)) days."""
    days = np.arange(1_000_000)
    ready = days.repeat(np.random.default_rng(0).poisson(load, len(days)))
    book = Book(1)
    given = np.concatenate([book.take(batch) for batch in np.array_split(ready, 100)])
    assert (given - ready).mean() == pytest.approx(load / (2 * (1 - load)), rel=0.03)
