"""Class-weighted training of a network's head and tuned blocks, and scoring with them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import ceil
from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor, nn

from ..arrays import Array
from ..errors import InputError
from .augmentation import varied, views
from .network import ImageNetwork, Top

# Assumptions: common settings for fine-tuning a vision transformer with AdamW.
BATCH, HEAD_RATE, BLOCK_RATE, DECAY, WARM_UP = 32, 1e-3, 1e-4, 0.05, 0.1
AUGMENTED_BATCH = 64  # which keeps a GPU busy
LOWER_BLOCK = 0.85  # each block learns at this share of the rate of the one above it
# Showing a random half of the patches halves the work, and varies even cached tokens, which
# cannot be flipped or recoloured (Liu et al. 2023, PatchDropout).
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


def fit_top(
    network: ImageNetwork,
    top: Top,
    kept: Array,
    labels: Array,
    rows: Array,
    epochs: int,
    seed: int,
    progress: Callable[[float], None],
) -> None:
    """Train one of the network's tops on these `rows` of `kept`, as `frozen_outputs` gives it.

    The last step's weights are kept.
    """
    random, device = np.random.default_rng(seed), network.device
    size = AUGMENTED_BATCH if network.layout.augmented else BATCH
    chance, weight = balance(labels[rows])
    parts = [top.head, top.norm, *top.tuned[::-1]]
    rates = [HEAD_RATE, BLOCK_RATE, *(BLOCK_RATE * LOWER_BLOCK ** np.arange(len(top.tuned)))]
    learning = [{"params": list(part.parameters())} for part in parts]
    optimiser = torch.optim.AdamW(learning, weight_decay=DECAY, fused=True)
    steps = max(ceil(epochs * len(rows) / size), 20)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, list(map(float, rates)), steps, pct_start=WARM_UP, cycle_momentum=False
    )
    batches = random.choice(len(rows), (steps, size), p=chance)
    truths = torch.as_tensor(labels[rows[batches]], dtype=torch.long, device=device)
    weights = torch.as_tensor(weight[batches].astype(np.float32), device=device)
    for step, drawn in enumerate(batches):
        progress(step / steps)
        shown = torch.as_tensor(kept[rows[drawn]])
        shown = varied(shown.to(device), random) if network.layout.augmented else shown
        with _quick_precision(device):
            hidden = network.frozen(shown) if network.layout.augmented else shown
            # Cached tokens are thinned before they are sent, which halves the transfer.
            hidden = (_some_patches(hidden, random) if top.tuned else hidden).to(device).float()
            logits = top.head(top.features(hidden))
        losses = nn.functional.cross_entropy(logits.float(), truths[step], reduction="none")
        optimiser.zero_grad()
        (losses * weights[step]).mean().backward()
        nn.utils.clip_grad_norm_(top.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def _quick_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Train in bfloat16 on processors that have it built in, and are much faster in it."""
    if device.type == "cuda":
        quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        quick = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16) if quick else nullcontext()


def _some_patches(tokens: Tensor, random: np.random.Generator) -> Tensor:
    order = random.random(tokens.shape[:2])
    order[:, 0] = -1  # the class token stays, and stays first
    kept = order.argsort(axis=1)[:, : 1 + ceil(PATCHES_KEPT * (tokens.shape[1] - 1))]
    return tokens.take_along_dim(torch.as_tensor(kept[..., None], device=tokens.device), 1)


@torch.no_grad()
def score_images(
    network: ImageNetwork,
    tops: Sequence[Top],
    kept: Callable[[slice], Array],
    count: int,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """Return the probabilities and the features of `count` images.

    Logits are averaged over `tops`. An augmented network averages both over all views.
    """
    logits = np.empty((count, tops[0].head.out_features))
    features = np.empty((count, tops[0].head.in_features), np.float32)

    def outputs(hidden: Tensor) -> Tensor:
        found = [top.features(hidden) for top in tops]
        answers = torch.stack([top.head(own) for top, own in zip(tops, found, strict=True)])
        given = found[0] if network.untuned is None else network.untuned.features(hidden)
        return torch.cat([answers.mean(0), given], dim=1)

    for start in range(0, count, BATCH):
        progress(start / count)
        batch = slice(start, start + BATCH)
        shown = torch.tensor(kept(batch)).to(network.device).float()
        hidden = map(network.frozen, views(shown)) if network.layout.augmented else [shown]
        mean = torch.stack(list(map(outputs, hidden))).mean(0).cpu().numpy()
        logits[batch], features[batch] = np.hsplit(mean, [logits.shape[1]])
    if not np.isfinite(logits).all():
        raise InputError("This backbone's outputs overflow half precision. Choose another.")
    return softmax(logits, axis=1), features
