import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nevisim as ns

transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")

COLOURS = {
    "mel": (20, 20, 20),
    "nv": (230, 40, 40),
    "bcc": (40, 230, 40),
    "akiec": (40, 40, 230),
    "bkl": (230, 230, 40),
    "df": (40, 230, 230),
    "vasc": (230, 40, 230),
}
TINY = {"size": 28, "folds": 3, "epochs": 40, "tune_blocks": 1}


def paint(folder, prefix, lesions, views, seed):
    """Each class is a colour under noise."""
    folder.mkdir()
    random, rows = np.random.default_rng(seed), []
    for lesion, kind in enumerate(list(COLOURS) * lesions):
        for view in range(views):
            name = f"{prefix}{lesion:03}_{view}"
            pixels = COLOURS[kind] + random.integers(-20, 20, (30, 40, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}.png")
            rows.append({"lesion_id": f"{prefix}{lesion}", "image_id": name, "dx": kind})
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def ham(tmp_path_factory):
    """A tiny data set laid out like HAM10000, and a tiny backbone with random weights."""
    import torch

    root = tmp_path_factory.mktemp("ham")
    paint(root / "train-images", "a", 10, 2, 0).write_csv(root / "HAM10000_metadata.csv")
    test = paint(root / "test-images", "b", 3, 1, 1)
    one_hot = [(pl.col("dx") == kind).cast(float).alias(kind.upper()) for kind in COLOURS]
    test.select(*one_hot, image="image_id").write_csv(root / "ISIC2018_Task3_Test_GroundTruth.csv")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=28
    )
    transformers.Dinov2Model(config).save_pretrained(root / "backbone")
    (root / "backbone/preprocessor_config.json").write_text("{}")
    return root


def train(ham, labels=None, **changes):
    options = {"backbone": ham / "backbone", **TINY, **changes}
    labels = ham / "HAM10000_metadata.csv" if labels is None else labels
    return ns.train_classifier(ham / "train-images", labels, **options)


@pytest.fixture(scope="module")
def trained(ham):
    result = train(ham)
    ns.save(result, ham / "model")
    return result


def test_it_learns_and_scores_a_new_folder_into_a_cohort_file(ham, trained, cli, tmp_path):
    labels = ham / "ISIC2018_Task3_Test_GroundTruth.csv"
    arguments = ham / "model", ham / "test-images", labels, "--out", tmp_path
    assert cli("classify", "predict", *arguments)[0] == 0
    cohort = ns.read_cohort(tmp_path / "cohort.parquet")
    assert cohort.features.shape == (21, 64)
    top = np.array(cohort.classes)[cohort.probabilities.argmax(axis=1)]
    assert (top == cohort.rows["diagnosis"].to_numpy()).mean() > 0.8


def test_held_out_lesions_are_whole_and_the_rest_are_marked(ham, trained):
    assert (trained.scores.group_by("lesion_id").n_unique()["out_of_fold"] == 1).all()
    assert 40 <= len(trained.cohort) <= 56
    assert not pl.read_parquet(ham / "model/in_sample.parquet")["out_of_fold"].any()


def test_a_saved_model_gives_the_same_scores_and_knows_its_training_images(ham, trained):
    again = ns.classify(ham / "model", ham / "train-images")
    np.testing.assert_allclose(again.probabilities, trained.probabilities, atol=1e-5)
    assert again.scores["out_of_fold"].equals(trained.scores["out_of_fold"])


@pytest.mark.parametrize(("blocks", "all_folds"), [(0, False), (1, False), (1, True)])
def test_out_of_fold_scores_ignore_their_own_labels(ham, monkeypatch, blocks, all_folds):
    labels = pl.read_csv(ham / "HAM10000_metadata.csv")
    fold = np.arange(len(labels)) // 2 % 3
    monkeypatch.setattr("nevisim.cohorts.images.split_folds", lambda *_: fold)
    own = fold == (2 if all_folds else 0)  # the last, whose network is trained after the others
    wrong = labels.with_columns(dx=pl.when(pl.Series(own)).then(pl.lit("nv")).otherwise("dx"))
    options = {"tune_blocks": blocks, "epochs": 1, "all_folds": all_folds}
    first, second = (train(ham, rows, **options) for rows in (labels, wrong))
    np.testing.assert_array_equal(first.probabilities[own], second.probabilities[own])
    several = blocks == 0 or all_folds  # so that other networks did learn from those labels
    assert np.allclose(first.probabilities, second.probabilities) != several
    assert first.scores["out_of_fold"].all() == several
    np.testing.assert_array_equal(first.features, second.features)


def test_an_augmented_classifier_scores_an_image_alike_whichever_way_up(ham, cli, tmp_path):
    labels, images = ham / "HAM10000_metadata.csv", tmp_path / "images"
    options = "--backbone", ham / "backbone", "--size", 28, "--tune-blocks", 2, "--folds", 2
    options += "--epochs", 40, "--augment", "--all-folds", "--out", tmp_path / "model"
    assert cli("classify", "train", ham / "train-images", labels, *options)[0] == 0
    assert pl.read_csv(tmp_path / "model/metrics.csv").filter(metric="accuracy")["value"][0] > 0.7
    images.mkdir()
    pixels = np.random.default_rng(0).integers(256, size=(28, 28, 3), dtype=np.uint8)
    pixels[:9] = 0
    for name, view in enumerate([pixels, np.rot90(pixels), pixels[::-1], np.roll(pixels, 7, 0)]):
        Image.fromarray(view).save(images / f"{name}.png")
    upright, turned, mirrored, other = ns.classify(tmp_path / "model", images).features
    np.testing.assert_allclose([turned, mirrored], [upright] * 2, atol=1e-5)
    assert not np.allclose(other, upright, atol=1e-5)


def test_new_images_get_the_mean_of_the_folds_logits(ham, tmp_path):
    from scipy.special import softmax

    from nevisim.cohorts.images import load_network

    ns.save(train(ham, tune_blocks=0, epochs=1), tmp_path)
    result = ns.classify(tmp_path, ham / "test-images")
    heads = [
        top.head.state_dict() for top in load_network(tmp_path / "classifier.safetensors").tops
    ]
    logits = [result.features @ head["weight"].numpy().T + head["bias"].numpy() for head in heads]
    assert len(heads) == 3
    np.testing.assert_allclose(result.probabilities, softmax(np.mean(logits, 0), 1), atol=1e-5)
    assert not ns.classify(tmp_path, ham / "train-images").scores["out_of_fold"].any()


def test_cutting_the_backbone_does_not_change_it(ham):
    import torch

    from nevisim.cohorts.images.network import pretrained

    pixels = torch.arange(2 * 28 * 28 * 3).reshape(2, 28, 28, 3).to(torch.uint8)
    whole, *cut = (pretrained(str(ham / "backbone"), ["mel"], 28, n) for n in (0, 1, 2))
    for network in cut:
        found = network.tops[0].features(network.frozen(pixels))
        torch.testing.assert_close(found, whole.frozen(pixels))


@pytest.mark.parametrize("kind", ["resnet", "vit"])
def test_other_backbones(ham, tmp_path, kind):
    sizes = {
        "resnet": {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]},
        "vit": {"hidden_size": 12, "num_hidden_layers": 2, "intermediate_size": 12},
    }
    config = transformers.AutoConfig.for_model(kind, **sizes[kind])
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3}))
    result = train(ham, backbone=tmp_path, size=32, epochs=1, tune_blocks=int(kind == "vit"))
    ns.save(result, tmp_path / "out")
    again = ns.classify(tmp_path / "out", ham / "train-images")
    np.testing.assert_allclose(again.features, result.features, atol=1e-2)
    if kind == "resnet":
        with pytest.raises(ns.InputError, match="--tune-blocks 0"):
            train(ham, backbone=tmp_path)


def test_each_class_weighs_the_same_in_the_loss():
    from nevisim.cohorts.images.training import balance

    labels = np.repeat([0, 1, 2], [900, 90, 10])
    chance, weight = balance(labels)
    np.testing.assert_allclose(np.bincount(labels, chance * weight), 1 / 3)


def test_copies_of_a_file_stay_in_one_fold():
    from nevisim.cohorts.images.training import split_folds

    fold = split_folds(np.arange(60) % 2, np.arange(60), np.arange(60) % 30, 3, 0)
    assert (fold[:30] == fold[30:]).all()
    assert len(set(fold)) == 3


def test_the_cache_is_reused_until_a_setting_changes(ham, tmp_path):
    for epochs, size, files in (1, 28, 1), (2, 28, 1), (1, 42, 2):
        train(ham, cache=tmp_path, epochs=epochs, size=size)
        assert len(list(tmp_path.iterdir())) == files


def test_every_unreadable_image_is_named(ham, trained, cli, tmp_path):
    folder = shutil.copytree(ham / "test-images", tmp_path / "images")
    (folder / "text.jpg").write_text("not an image")
    (folder / "cut.png").write_bytes((folder / "b000_0.png").read_bytes()[:200])
    status, _, error = cli("classify", "predict", ham / "model", folder, "--out", tmp_path / "out")
    assert status == 2
    assert "text.jpg" in error
    assert "cut.png" in error


def test_scoring_never_replaces_the_classifier(ham, trained, cli):
    arguments = ham / "model", ham / "test-images", "--out", ham / "model"
    assert cli("classify", "predict", *arguments)[0] == 2
    assert (ham / "model/classifier.safetensors").exists()


def test_bad_input_is_explained(ham):
    for changes, message in [
        ({"folds": 11}, "too few for 11 folds"),
        ({"tune_blocks": 3}, "has 2 blocks"),
        ({"backbone": ham / "test-images"}, "Cannot load the backbone"),
        ({"labels": ham / "ISIC2018_Task3_Test_GroundTruth.csv"}, "is among the labels"),
    ]:
        with pytest.raises(ns.InputError, match=message):
            train(ham, **changes)
    with pytest.raises(ns.InputError, match="Cannot load the classifier"):
        ns.classify(ham / "backbone/model.safetensors", ham / "test-images")


def test_the_papers_script_on_a_tiny_data_set(ham, tmp_path, monkeypatch):
    script = Path(__file__).parents[3] / "examples/paper_images.py"
    tiny = ["--backbone", ham / "backbone", "--size", 28, "--tune-blocks", 0, "--experts", 1]
    policies = ["--policy", "naive", "--policy", "expected-reward", "--policy", "dqn:updates=50"]
    monkeypatch.setattr("sys.argv", list(map(str, [script, ham, tmp_path, *tiny, *policies])))
    runpy.run_path(str(script), run_name="__main__")
    assert pl.read_csv(tmp_path / "tables/natural/diagnosis.csv")["accuracy"][0] > 0.8
    assert pl.read_csv(tmp_path / "tables/balanced/management.csv")["cancers"].to_list() == [9] * 3
    curve = pl.read_csv(tmp_path / "tables/trade_off.csv")
    assert curve["sensitivity_melanoma"].is_sorted()
    assert curve["chosen_on_training_images"].sum() == 1


@pytest.mark.parametrize("augment", [False, True])
def test_no_tensor_is_left_behind_on_the_cpu(ham, other_device, augment, tmp_path):
    with other_device:
        result = train(ham, augment=augment, epochs=1, device="cuda")
        assert "convolution" in other_device.operations
        assert "_fused_adamw_" in other_device.operations
        ns.save(result, tmp_path)
        other_device.operations.clear()
        ns.classify(tmp_path, ham / "test-images", device="cuda")
    assert "convolution" in other_device.operations


RELEASED = Path(__file__).parents[2] / "released/0.1.0/classifier.safetensors"


def test_a_released_classifier_scores_as_it_did(tmp_path):
    pytest.importorskip("transformers", minversion="5.27")  # whose names of layers it has
    paint(tmp_path / "new", "b", 1, 1, 1)
    result = ns.classify(RELEASED, tmp_path / "new")
    assert [result.classes[top] for top in result.probabilities.argmax(axis=1)] == list(COLOURS)
    melanoma = [0.31796, 0.18552, 0.1156, 0.09546, 0.10178, 0.06426, 0.08793]
    assert result.probabilities[:, 0] == pytest.approx(melanoma, abs=5e-4)


def test_renamed_layers_name_the_version_to_install(ham, trained, monkeypatch):
    monkeypatch.setattr("nevisim.cohorts.images.network.ImageNetwork.state_dict", lambda _: {})
    with pytest.raises(ns.InputError, match=f"transformers=={transformers.__version__}"):
        ns.classify(ham / "model", ham / "test-images")


def test_a_damaged_classifier_is_refused(ham, trained, tmp_path):
    old, new = np.fromfile(RELEASED, np.uint8), np.frombuffer(trained.weights, np.uint8).copy()
    old[len(old) // 2 :] = 0
    new[-4] ^= 1
    for content, cause in (old, "a long part of it is zeros"), (new, "it fails its checksum"):
        content.tofile(tmp_path / "w.safetensors")
        with pytest.raises(ns.InputError, match=f"is damaged: {cause}"):
            ns.classify(tmp_path / "w.safetensors", ham / "test-images")


def test_a_cache_that_is_cut_short_or_unwritable_changes_nothing(ham, tmp_path):
    expected = train(ham, cache=tmp_path, epochs=1).probabilities
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:500])
    for cache in file / "below-a-file", tmp_path:
        np.testing.assert_array_equal(train(ham, cache=cache, epochs=1).probabilities, expected)


def test_the_run_records_which_images_it_read(ham, trained, tmp_path):
    folder = shutil.copytree(ham / "test-images", tmp_path / "images")
    first, copy = (
        ns.classify(ham / "model", at).run.details for at in (ham / "test-images", folder)
    )
    shutil.copy(folder / "b000_0.png", folder / "b001_0.png")
    assert first == copy != ns.classify(ham / "model", folder).run.details
