"""Train the supervised baseline on images, and turn images into a cohort file."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import LABELS, Diagnosis
from ...cohorts.errors import InputError, require
from ...cohorts.files import as_list
from ...cohorts.recorded import Labels, read_labels
from ..interface import ClassifyKeywords, Options, TrainClassifierKeywords, analysis
from ..reporting import Run
from ..statistics import numbered
from .result import WEIGHTS, Classification

BACKBONE = "facebook/dinov2-small"
EPOCHS_TUNED, EPOCHS_HEAD_ONLY = 5, 30  # assumptions
LARGEST_SIZE = 1024


@analysis(
    repeats="images labels backbone size tune_blocks epochs augment all_folds",
    writes="scores.csv cohort.parquet metrics.csv classifier.safetensors",
)
def train_classifier(
    images: str | Path,
    labels: Any,
    *,
    backbone: str | Path = BACKBONE,
    size: int = 168,
    tune_blocks: int = 4,
    epochs: int | None = None,
    augment: bool = False,
    all_folds: bool = False,
    cache: str | Path | None = None,
    **keywords: Unpack[TrainClassifierKeywords],
) -> Classification:
    """Train a classifier on labelled images, with class-weighted cross-entropy.

    One of the folds is held out. With `all_folds` each is held out in turn, so that every image
    gets an out-of-fold score, and new images are scored by the mean of all those networks.

    Args:
        images: A folder of images, each named after its id. Subfolders are searched too.
        labels: One or more files or data frames that give each image's diagnosis.
        backbone: A pretrained network: its name on the model hub, or its folder.
        size: The side, in pixels, of the square to which images are resized.
        tune_blocks: How many of the backbone's top blocks learn, along with the linear head.
        epochs: Passes over the images. The default is 5, or 30 for the head alone.
        augment: Turn, crop and recolour the images in training, and average scores over eight
            views of each. This is more accurate, but is meant for a GPU.
        all_folds: Train once for each fold. A head alone is cheap, so it always is.
        cache: A folder that keeps the frozen blocks' output for later runs.
        **keywords: The options that analyses share. See `TrainClassifierKeywords`.

    Returns:
        Each image's scores and features, their out-of-fold accuracy, and the weights.

    Raises:
        InputError: If an input cannot be read, or a class has too few patients for the folds.
    """
    options = Options.of(train_classifier, keywords)
    folds, seed, progress = options.folds, options.seed, options.progress
    if epochs is None:
        epochs = EPOCHS_TUNED if tune_blocks else EPOCHS_HEAD_ONLY
    if not (16 <= size <= LARGEST_SIZE and tune_blocks >= 0 and epochs >= 1 and folds >= 2):
        raise InputError(
            f"The size must be from 16 to {LARGEST_SIZE} pixels, tune-blocks at least 0, "
            "epochs at least 1 and folds at least 2."
        )
    rows, paths, known, notes = _gather(Path(images), labels, options)
    if known is None:
        raise InputError("Training needs a file of labels.")
    from ...cohorts.images import (
        content_hash,
        fit_top,
        frozen_outputs,
        pretrained,
        score_images,
        split_folds,
    )
    from ...policies.networks import pick_device

    kinds, label = np.unique(rows["diagnosis"], return_inverse=True)
    _check_classes(rows, folds)
    hashes = np.array([content_hash(path) for path in paths])
    fold = split_folds(label, numbered(rows["patient_id"]), hashes, folds, seed)
    progress("Loading the backbone", 0)
    where = pick_device(options.device)
    classes = [LABELS[kind] for kind in kinds]
    tops = folds if all_folds or not tune_blocks else 1
    network = pretrained(str(backbone), classes, size, tune_blocks, augmented=augment, tops=tops)
    network.to(where)
    probabilities = np.empty((len(rows), len(kinds)))
    features = np.empty((len(rows), network.tops[0].head.in_features), np.float32)

    with tempfile.TemporaryDirectory(prefix="nevisim-", ignore_cleanup_errors=True) as scratch:
        stage = partial(progress, "Reading the images")
        kept = frozen_outputs(network, paths, Path(cache) if cache else None, Path(scratch), stage)
        for part, top in enumerate(network.tops):
            stage = partial(progress, f"Training network {part + 1} of {tops}")
            fit_top(network, top, kept, label, np.flatnonzero(fold != part), epochs, seed, stage)
            own = np.flatnonzero((fold == part) | (tops == 1))
            probabilities[own], features[own] = score_images(
                network, [top], partial(_take, kept, own), len(own), partial(progress, "Scoring")
            )
    network.trained_on = sorted(set(hashes[(fold != 0) | (tops > 1)].tolist()))

    rows = rows.with_columns(out_of_fold=fold < tops)
    learnt = f"the head and the top {tune_blocks} blocks" if tune_blocks else "the head alone"
    varied, held_out = " on varied images" if augment else "", "Each" if tops > 1 else "One"
    notes.append(
        f"{backbone} at {size} pixels: {learnt}, trained for {epochs} epochs{varied}. {held_out} "
        f"of {folds} folds was held out. No fold splits a patient, a lesion or copies of one file."
    )
    arguments = _arguments(images, known, options) | {
        "backbone": str(backbone),
        "size": size,
        "tune_blocks": tune_blocks,
        "epochs": epochs,
        "augment": augment,
        "all_folds": all_folds,
        "folds": folds,
        "seed": seed,
    }
    details = {"classes": classes} | _fingerprint(rows, hashes)
    run = Run("train_classifier", arguments, known.sources, details)
    return Classification(rows, classes, probabilities, features, notes, run, network.to_bytes())


@analysis(repeats="model images labels", writes="scores.csv cohort.parquet")
def classify(
    model: str | Path,
    images: str | Path,
    labels: Any = None,
    **keywords: Unpack[ClassifyKeywords],
) -> Classification:
    """Score a folder of images with a trained classifier.

    Args:
        model: A saved classifier, or the folder that training wrote.
        images: A folder of images, each named after its id. Subfolders are searched too.
        labels: Files or data frames with each image's diagnosis, if they are known.
        **keywords: The options that analyses share. See `ClassifyKeywords`.

    Returns:
        Each image's scores and features and, with labels, their accuracy.

    Raises:
        InputError: If the classifier, an image or the labels cannot be read.
    """
    options = Options.of(classify, keywords)
    rows, paths, known, notes = _gather(Path(images), labels, options)
    from ...cohorts.images import content_hash, frozen_batch, load_network, score_images
    from ...policies.networks import pick_device

    file = Path(model) / WEIGHTS if Path(model).is_dir() else Path(model)
    network = load_network(file).to(pick_device(options.device))
    probabilities, features = score_images(
        network,
        network.tops,
        lambda batch: frozen_batch(network, paths[batch]),
        len(paths),
        partial(options.progress, "Scoring"),
    )
    hashes = [content_hash(path) for path in paths]
    seen = pl.Series(hashes).is_in(network.trained_on)
    rows = rows.with_columns(out_of_fold=~seen)
    if known:  # another image of a lesion that it was trained on is no fair test either
        rows = rows.with_columns(pl.col("out_of_fold").all().over("lesion_id"))
    arguments = {"model": str(model)} | _arguments(images, known, options)
    run = Run(
        "classify", arguments, (file, *(known.sources if known else ())), _fingerprint(rows, hashes)
    )
    return Classification(rows, network.layout.classes, probabilities, features, notes, run)


def _take(values: Array, rows: Array, batch: slice) -> Array:
    taken: Array = values[rows[batch]]
    return taken


def _gather(
    folder: Path, labels: Any, options: Options
) -> tuple[pl.DataFrame, list[Path], Labels | None, list[str]]:
    """The folder's images, with their labels if there are any."""
    for module in "PIL", "transformers":
        require(module, "images")
    from ...cohorts.images import check_readable, find_images

    files = find_images(folder)
    rows, known = pl.DataFrame({"image_id": list(files)}), None
    notes: list[str] = []
    if sources := as_list(labels):
        known = read_labels(*sources, columns=options.columns)
        if "image_id" not in known.rows.columns:
            raise InputError("The labels have no image id. Name it with --column image=NAME.")
        rows = rows.join(known.rows, on="image_id", maintain_order="left")
        if rows.is_empty():
            raise InputError(
                f"No image in {folder} (such as '{next(iter(files))}') is among the labels "
                f"(such as '{known.rows['image_id'][0]}')."
            )
        notes += known.notes
        for ids, what in (
            (files, f"images in {folder} with no label"),
            (known.rows["image_id"], f"labelled rows with no image in {folder}"),
        ):
            if missing := sorted(set(ids) - set(rows["image_id"])):
                notes.append(f"Left out: {len(missing):,} {what}, such as '{missing[0]}'.")
    paths = [files[name] for name in rows["image_id"]]
    check_readable(paths, partial(options.progress, "Checking the images"))
    return rows, paths, known, notes


def _check_classes(rows: pl.DataFrame, folds: int) -> None:
    counts = dict(rows.group_by("diagnosis").agg(pl.col("patient_id").n_unique()).iter_rows())
    if Diagnosis.MEL not in counts or len(counts) < 2:
        raise InputError("Training needs images of melanomas and of other lesions.")
    for kind, count in sorted(counts.items()):
        if count < folds:
            raise InputError(
                f"Patients or lesions of class {LABELS[kind]}: {count}, too few "
                f"for {folds} folds. Use fewer --folds, or relabel them."
            )


def _fingerprint(rows: pl.DataFrame, hashes: Iterable[str]) -> dict[str, Any]:
    """One hash of every image's id and content, by which `repeat` sees a change."""
    images = json.dumps(list(zip(rows["image_id"], hashes, strict=True)))
    return {"images_sha256": hashlib.sha256(images.encode()).hexdigest()}


def _arguments(images: str | Path, known: Labels | None, options: Options) -> dict[str, Any]:
    labels = known and ([str(path) for path in known.sources] or "<labels in memory>")
    columns = dict(options.columns or {})
    return {"images": str(images), "labels": labels, "columns": columns, "device": options.device}
