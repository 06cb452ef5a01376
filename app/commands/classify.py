from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option, Typer

from ...analysis.interface import ClassifyKeywords, TrainClassifierKeywords

group = Typer(help="Turn images into probabilities and features.", no_args_is_help=True)

Images = Annotated[Path, Argument(help="A folder of images, named by their image ids.")]
Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]


@group.command("train")
def train_classifier(
    images: Images,
    labels: Annotated[list[Path], Argument(help="Files with each image's diagnosis and lesion.")],
    out: Out,
    backbone: Annotated[
        str, Option(metavar="NAME|DIR", help="On the Hugging Face hub, or in a folder.")
    ] = "facebook/dinov2-small",
    size: Annotated[int, Option(help="Side of the square that images are resized to.")] = 168,
    tune_blocks: Annotated[int, Option(help="Top blocks to fine-tune. 0: the head alone.")] = 4,
    epochs: Annotated[int | None, Option(help="Default: 5, or 30 for the head alone.")] = None,
    augment: Annotated[
        bool, Option("--augment", help="Vary the images, and score eight views. Meant for a GPU.")
    ] = False,
    all_folds: Annotated[
        bool, Option("--all-folds", help="Hold out each fold in turn, and average the networks.")
    ] = False,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the frozen blocks' output for later runs.")
    ] = None,
    **keywords: Unpack[TrainClassifierKeywords],
) -> None:
    """Train a classifier on a pretrained backbone, and score the images that it held out."""
    from ...analysis.classification import train_classifier
    from ..terminal import deliver, with_progress

    result = with_progress(
        train_classifier,
        images,
        labels,
        backbone=backbone,
        size=size,
        tune_blocks=tune_blocks,
        epochs=epochs,
        augment=augment,
        all_folds=all_folds,
        cache=cache,
        **keywords,
    )
    deliver(result, out)


@group.command("predict")
def classify(
    model: Annotated[Path, Argument(help="The folder that training wrote, or its weights file.")],
    images: Images,
    out: Out,
    labels: Annotated[
        list[Path] | None, Argument(help="Diagnoses and ids to carry into the cohort file.")
    ] = None,
    **keywords: Unpack[ClassifyKeywords],
) -> None:
    """Turn a folder of images into a cohort file with probabilities and features."""
    from ...analysis.classification import classify
    from ..terminal import deliver, with_progress

    deliver(with_progress(classify, model, images, labels, **keywords), out)
