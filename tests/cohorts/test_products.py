import numpy as np
import pytest
import torch

from nevisim.cohorts.products import HAS_ONEDNN, affine

LAYOUTS = {
    "by rows": lambda matrix: matrix,
    "by columns": lambda matrix: matrix.T.contiguous().T,
    "cut from a wider one": lambda matrix: torch.cat([matrix, matrix], 1)[:, : matrix.shape[1]],
}


def whole_numbers(*shape):
    """Their products are exact in float32, in any order of adding."""
    return np.random.default_rng(shape).integers(-9, 10, shape)


def floats(*arrays):
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]


@pytest.mark.parametrize("rows", [0, 3, 300])
@pytest.mark.parametrize("of_inputs", LAYOUTS)
@pytest.mark.parametrize("of_weight", LAYOUTS)
def test_a_layer_gives_the_product_in_any_layout(rows, of_inputs, of_weight):
    inputs, weight, bias = whole_numbers(rows, 130), whole_numbers(200, 130), whole_numbers(200)
    x, w, b = floats(inputs, weight, bias)
    with torch.inference_mode(), torch.profiler.profile() as profile:
        found = affine(LAYOUTS[of_inputs](x), LAYOUTS[of_weight](w), b.repeat_interleave(2)[::2])
    np.testing.assert_array_equal(found, inputs @ weight.T + bias)
    by_onednn = any("mkldnn::" in event.name for event in profile.events())
    assert by_onednn == (HAS_ONEDNN and rows == 300 and of_weight != "cut from a wider one")


def test_a_layer_takes_a_batch_of_tokens():
    inputs, weight = whole_numbers(4, 75, 130), whole_numbers(200, 130)
    with torch.no_grad():
        np.testing.assert_array_equal(affine(*floats(inputs, weight)), inputs @ weight.T)


def test_a_large_layer_still_has_a_gradient():
    inputs, weight = floats(whole_numbers(300, 130), whole_numbers(200, 130))
    affine(inputs, weight.requires_grad_()).sum().backward()
    np.testing.assert_array_equal(weight.grad, inputs.sum(0).expand(200, 130))
