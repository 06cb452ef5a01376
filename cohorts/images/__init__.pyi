from .cache import frozen_batch as frozen_batch, frozen_outputs as frozen_outputs
from .files import (
    check_readable as check_readable,
    content_hash as content_hash,
    find_images as find_images,
)
from .network import load_network as load_network, pretrained as pretrained
from .training import (
    fit_top as fit_top,
    score_images as score_images,
    split_folds as split_folds,
)
