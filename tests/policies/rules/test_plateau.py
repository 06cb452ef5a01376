import numpy as np
import pytest

from nevisim.policies.rules.plateau import middle_of_plateau


@pytest.mark.parametrize("top", [(0.55, 0.45), (0.9, 0.15), (1.0, 0.5)])
def test_it_climbs_to_the_top_of_a_smooth_hill(top):
    found = middle_of_plateau(lambda points: -((points - top) ** 2).sum(axis=1), np.full(2, 0.5))
    assert found == pytest.approx(top, abs=0.02)


def test_it_is_far_steadier_than_the_luckiest_trial():
    def spread(seed):
        random, tried = np.random.default_rng(seed), []

        def values_at(points):
            values = -(((points - 0.6) / 0.12) ** 2).sum(axis=1) + random.normal(
                0, 0.5, len(points)
            )
            tried.extend(zip(values, map(tuple, points), strict=True))
            return values

        return middle_of_plateau(values_at, np.full(3, 0.55)) - 0.6, np.array(max(tried)[1]) - 0.6

    middle, luckiest = np.sqrt(np.mean(np.square([spread(seed) for seed in range(30)]), (0, 2)))
    assert middle < 0.5 * luckiest
