"""Class-weighted training of a network's head and tuned blocks, from its cached frozen part."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.model_selection import StratifiedGroupKFold
from torch import nn

from ..arrays import Array
from ..errors import InputError
from .network import ImageNetwork

# Assumptions: common settings for fine-tuning a vision transformer with AdamW.
BATCH, HEAD_RATE, BLOCK_RATE, DECAY, WARM_UP = 32, 1e-3, 1e-4, 0.05, 0.1
# Cached tokens cannot be flipped or recoloured. Showing a random half of the patches varies
# them instead, and halves the work (Liu et al. 2023, PatchDropout).
PATCHES_KEPT = 0.5


def split_folds(labels: Array, patient: Array, content: Array, folds: int, seed: int) -> Array:
    """Each image's fold, with like shares of each class in each.

    A patient stays whole, and so do patients who share a copy of one file.
    """
    _, first, copy = np.unique(content, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(copy)), (patient, patient[first[copy]])), (len(copy),) * 2)
    groups = connected_components(links, directed=False)[1][patient]
    if len(np.unique(groups)) < folds:
        raise InputError(f"Too many of the images are copies of each other to make {folds} folds.")
    fold = np.zeros(len(labels), np.int32)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed % 2**32)
    for number, (_, rows) in enumerate(splitter.split(labels, labels, groups)):
        fold[rows] = number
    return fold


def balance(labels: Array) -> tuple[Array, Array]:
    """Each image's chance of being drawn, and its weight in the loss.

    Their product is inverse to the class's size, so that every class weighs the same. Sharing
    that between the two spends fewer steps on common classes, and keeps batches steady.
    """
    root = np.bincount(labels)[labels] ** -0.5
    chance = root / root.sum()
    return chance, root / (chance @ root)


def fit_network(
    network: ImageNetwork,
    frozen: Array,
    labels: Array,
    rows: Array,
    epochs: int,
    seed: int,
    progress: Callable[[float], None],
) -> None:
    """Train on `rows` alone, from a blank head. The last step's weights are kept."""
    random = np.random.default_rng(seed)
    chance, weight = balance(labels[rows])
    for parameter in network.head.parameters():
        nn.init.zeros_(parameter)
    learning = [
        {"params": list(network.head.parameters())},
        {"params": [*network.tuned.parameters(), *network.norm.parameters()]},
    ]
    optimiser = torch.optim.AdamW(learning, weight_decay=DECAY)
    steps = max(ceil(epochs * len(rows) / BATCH), 20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [HEAD_RATE, BLOCK_RATE], steps, pct_start=WARM_UP, cycle_momentum=False
    )
    for step, drawn in enumerate(random.choice(len(rows), (steps, BATCH), p=chance)):
        progress(step / steps)
        hidden = frozen[rows[drawn]]
        if network.tuned:
            hidden = _some_patches(hidden, random)
        logits = network.head(network.features(torch.tensor(hidden).to(network.device).float()))
        truth = torch.tensor(labels[rows[drawn]], dtype=torch.long, device=network.device)
        losses = nn.functional.cross_entropy(logits, truth, reduction="none")
        optimiser.zero_grad()
        (losses * losses.new_tensor(weight[drawn].astype(np.float32))).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def _some_patches(tokens: Array, random: np.random.Generator) -> Array:
    order = random.random(tokens.shape[:2])
    order[:, 0] = -1  # the class token stays, and stays first
    kept = order.argsort(axis=1)[:, : 1 + ceil(PATCHES_KEPT * (tokens.shape[1] - 1))]
    chosen: Array = tokens[np.arange(len(tokens))[:, None], kept]
    return chosen


@torch.no_grad()
def score_images(
    network: ImageNetwork,
    frozen: Callable[[slice], Array],
    count: int,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """The probabilities and the features of `count` images."""
    logits = np.empty((count, network.head.out_features))
    features = np.empty((count, network.head.in_features), np.float32)
    for start in range(0, count, BATCH):
        progress(start / count)
        batch = slice(start, start + BATCH)
        found = network.features(torch.tensor(frozen(batch)).to(network.device).float())
        features[batch], logits[batch] = found.cpu().numpy(), network.head(found).cpu().numpy()
    if not np.isfinite(logits).all():
        raise InputError("This backbone's outputs overflow half precision. Choose another.")
    return softmax(logits, axis=1), features
