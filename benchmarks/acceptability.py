"""Acceptability and EVPI over 100 values of willingness to pay, against a plain NumPy loop.

Usage: python benchmarks/acceptability.py [voi_chemo_psa.csv]
Neither BCEA nor dampack is packaged by Debian or conda-forge, so the peer is the loop below.
"""

import sys
from timeit import repeat

import numpy as np

from nevisim.analysis.uncertainty.acceptability import acceptability
from nevisim.analysis.uncertainty.draw_files import read_draws

draws = read_draws(sys.argv[1] if sys.argv[1:] else "../shared/data/reference/voi_chemo_psa.csv")
grid = np.linspace(500, 50_000, 100)
cost, effect = draws.cost.T.copy(), draws.effect.T.copy()  # a row for each draw, as in the file


def plain():
    shares, evpi = [], []
    for wtp in grid:
        benefit = wtp * effect - cost
        shares.append(np.bincount(benefit.argmax(axis=1), minlength=cost.shape[1]) / len(cost))
        evpi.append(benefit.max(axis=1).mean() - benefit.mean(axis=0).max())
    return np.ravel(shares), np.repeat(evpi, cost.shape[1])


table = acceptability(draws, grid)
np.testing.assert_allclose(table["probability_best", "evpi"].to_numpy().T, plain(), atol=1e-6)
ours = min(repeat(lambda: acceptability(draws, grid), number=1, repeat=20))
peer = min(repeat(plain, number=1, repeat=20))
print(f"{len(draws):,} draws, {len(grid)} values of willingness to pay, best of 20")
print(f"nevisim {ours * 1e3:.1f} ms, NumPy loop {peer * 1e3:.1f} ms: {peer / ours:.1f}x (goal 2x)")
