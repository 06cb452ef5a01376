"""From the HAM10000 images to the lesion-level tables of Barata et al. 2023.

    python examples/paper_images.py ../shared/data/ham10000 paper

The folder holds train-images/, HAM10000_metadata.csv, test-images/ and
ISIC2018_Task3_Test_GroundTruth.csv. The policies are fitted on the training images' out-of-fold
scores: those of one fold in five or, with --all-folds, of all. The test images are only reported
on. A classifier that is already in OUT/model is used again: delete it to train anew.
"""

import argparse
from pathlib import Path

import polars as pl

import nevisim as ns
from nevisim.app.terminal import progress_bar

POLICIES = ["naive", "threshold", "expected-reward", "dqn", "dqn:preset=paper"]
WEIGHTINGS = ["natural", "balanced"]
EXPERTS = [f"paper-expert-{number}" for number in range(1, 11)]
DIAGNOSIS = ["accuracy", "mean_recall", "sensitivity_melanoma", "sensitivity_bcc"]
EXCISION = ["cancers_excised_rate", "sensitivity_melanoma", "benign_excised"]
MANAGEMENT = ["mismanagement_rate", "mismanaged", "cancers", "benign_excised"]
PAPERS_SENSITIVITY = 0.795  # for melanoma, with reinforcement learning
MELANOMA_WEIGHTS = [1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0, 8.0]


def trained_model(data, out, **settings):
    model = out / "model"
    if not (model / "classifier.safetensors").exists():
        with progress_bar() as progress:
            result = ns.train_classifier(
                data / "train-images", data / "HAM10000_metadata.csv", progress=progress, **settings
            )
        ns.save(result, model)
    return model


def scored_test_set(data, out, model):
    file = out / "test/cohort.parquet"
    if not file.exists() or file.stat().st_mtime < (model / "run.json").stat().st_mtime:
        labels = data / "ISIC2018_Task3_Test_GroundTruth.csv"
        with progress_bar() as progress:
            result = ns.classify(model, data / "test-images", labels, progress=progress)
        ns.save(result, file.parent)
    return ns.read_cohort(file)


def by_image(file):
    """Make each image a case, as the authors' code does. A lesion's images still share a fold."""
    return ns.read_cohort(pl.read_parquet(file).with_columns(lesion_id="image_id"))


def trade_off(cohort, fit_on):
    """What it costs to find more melanomas, by multiplying their row of the paper's table."""
    table = ns.read_rewards("paper-diagnosis").to_frame()
    rows = []
    for weight in MELANOMA_WEIGHTS:
        factor = pl.when(pl.col("class") == "melanoma").then(weight).otherwise(1)
        rewards = table.with_columns(pl.exclude("class") * factor)
        result = ns.replay(cohort, "expected-reward", rewards=rewards, fit_on=fit_on)
        rows.append(result.summary.select(pl.lit(weight).alias("melanoma_weight"), *DIAGNOSIS))
    return pl.concat(rows)


def chosen_weight(curve):
    """The least weight that reaches the paper's sensitivity, or None."""
    reached = curve.filter(pl.col("sensitivity_melanoma") >= PAPERS_SENSITIVITY)
    return reached["melanoma_weight"].min()


def publish(table, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(file)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=120, float_precision=3):
        print(file, table, sep="\n")


def paper_tables(cohort, fit_on, weighting, policies=POLICIES, experts=EXPERTS):
    """Without `fit_on`, the policies are cross-validated within `cohort`."""

    def replay(rewards):
        print(f"Replaying {rewards}, {weighting} weighting", flush=True)
        return ns.replay(cohort, policies, rewards=rewards, weighting=weighting, fit_on=fit_on)

    def table(result, measures):
        return result.summary.select("policy", *measures, "reward")

    diagnosis = replay("paper-diagnosis")
    entropy = diagnosis.entropy.pivot("answers", index="policy", values="median")
    by_expert = pl.concat(
        table(replay(name), EXCISION).with_columns(rewards=pl.lit(name)) for name in experts
    )
    medians = by_expert.group_by("policy", maintain_order=True).agg(pl.exclude("rewards").median())
    return {
        "diagnosis": table(diagnosis, DIAGNOSIS),
        "diagnosis_intervals": diagnosis.intervals.filter(pl.col("measure").is_in(DIAGNOSIS)),
        "median_entropy_bits": entropy,
        "excision_by_expert": by_expert,
        "excision_median_of_experts": medians,
        "management": table(replay("paper-management"), MANAGEMENT),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--backbone", default="facebook/dinov2-small")
    for option, default in ("--size", 168), ("--tune-blocks", 4), ("--epochs", None):
        parser.add_argument(option, type=int, default=default)
    for option in "--augment", "--all-folds":
        parser.add_argument(option, action="store_true")
    parser.add_argument("--cache", type=Path, help="keeps the frozen blocks' output")
    parser.add_argument("--policy", action="append", help="in place of the usual five")
    parser.add_argument("--weighting", action="append", choices=WEIGHTINGS, help="default: both")
    parser.add_argument("--experts", type=int, default=10, choices=range(1, 11))
    parser.add_argument(
        "--validation",
        action="store_true",
        help="report on the held-out training images, for choosing settings without the test set",
    )
    given = parser.parse_args()
    names = ("backbone", "size", "tune_blocks", "epochs", "augment", "all_folds", "cache")
    model = trained_model(given.data, given.out, **{name: getattr(given, name) for name in names})
    held_out = by_image(model / "cohort.parquet")
    if given.validation:
        cohort, fit_on, folder = held_out, None, given.out / "validation-tables"
    else:
        cohort = scored_test_set(given.data, given.out, model)
        fit_on, folder = held_out, given.out / "tables"
    policies, experts = given.policy or POLICIES, EXPERTS[: given.experts]
    for weighting in given.weighting or WEIGHTINGS:
        for name, table in paper_tables(cohort, fit_on, weighting, policies, experts).items():
            publish(table, folder / weighting / f"{name}.csv")
    on_training = trade_off(held_out, None)
    curve = on_training if given.validation else trade_off(cohort, fit_on)
    chosen = pl.col("melanoma_weight").eq_missing(chosen_weight(on_training))
    publish(curve.with_columns(chosen_on_training_images=chosen), folder / "trade_off.csv")


if __name__ == "__main__":
    main()
