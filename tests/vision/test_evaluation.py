import numpy as np
import pytest
import torch
from scipy.stats import norm
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.detectors import shipped_detector
from eigentilt.io.evaluations import EvaluationFolder
from eigentilt.io.images import load_images
from eigentilt.vision import Attack, attacks
from eigentilt.vision.copies import sketch
from eigentilt.vision.evaluation import baselines, estimates
from eigentilt.vision.evaluation.suite import resaved, with_noise

NETWORK = linear_network()
MODEL, IMAGES = vision.Classifier(NETWORK), pictures(40, seed=1)
DETECTOR = vision.calibrate(MODEL, pictures(60))
QUICK = {"one step": Attack("fgsm", budget=1 / 255), "deepfool": Attack("deepfool")}


def brightness(images):
    return images.mean(dim=(1, 2, 3)).numpy()


def scored(evaluation, kind):
    return [record for record in evaluation.records if record.kind == kind and record.scores]


@pytest.fixture(scope="module")
def evaluation():
    return vision.evaluate(MODEL, IMAGES, {"ours": DETECTOR, "mine": brightness}, false_alarm_rate=0.1)


def test_the_figures_follow_from_the_scores(evaluation):
    assert list(evaluation.attacks) == list(vision.STANDARD_SUITE)
    assert list(evaluation.detectors) == ["ours", "mine", "margin", "feature squeezing"]
    for name, result in evaluation.detectors.items():
        clean = np.array([record.scores[name] for record in scored(evaluation, "clean")])
        for attack in evaluation.attacks:
            records = scored(evaluation, attack)
            wins = np.sign(np.subtract.outer([record.scores[name] for record in records], clean))
            assert result.auroc[attack].value == pytest.approx((wins.mean() + 1) / 2)
            assert result.caught[attack].value == np.mean([record.flagged[name] for record in records])
    assert evaluation.detectors["margin"].auroc["deepfool"].value > 0.95


def test_a_detector_is_held_to_its_own_threshold(evaluation):
    records, verdicts = scored(evaluation, "clean"), DETECTOR.scan(IMAGES, 0.1)
    assert [(r.scores["ours"], r.flagged["ours"]) for r in records] == [
        (v.score, v.flagged) for v in verdicts
    ]


def test_a_functions_threshold_comes_from_the_other_photographs(evaluation):
    clean = brightness(IMAGES)
    for record in (record for record in evaluation.records if "mine" in record.scores):
        fourth_highest = np.sort(np.delete(clean, int(record.source)))[-4]
        assert record.flagged["mine"] == (record.scores["mine"] > fourth_highest + 1e-7)


def test_failures_count_against_the_attack_and_are_not_scored():
    outcomes = attacks.fgsm(MODEL, IMAGES, 1 / 255)
    sizes = [outcome.l2 for outcome in outcomes if outcome.success]
    result = vision.evaluate(MODEL, IMAGES, attacks=QUICK).attacks["one step"]
    assert 0 < len(sizes) == result.n_scored < 40
    assert (result.success.value, result.l2.value) == (len(sizes) / 40, np.median(sizes))


def test_misclassified_images_are_clean_ones_and_are_not_attacked():
    labels = NETWORK(IMAGES).argmax(dim=1)
    labels[:7] = (labels[:7] + 1) % 5
    attacked = {"theirs": torch.stack([each.image for each in attacks.pgd(MODEL, IMAGES[5:9], 16 / 255)] * 2)}
    evaluation = vision.evaluate(MODEL, IMAGES, labels=labels, attacks=QUICK, attacked=attacked)
    assert [record.source for record in scored(evaluation, "theirs")] == ["7", "8"]
    assert len(scored(evaluation, "clean")) == 40
    assert [int(record.source) for record in scored(evaluation, "deepfool")] == list(range(7, 40))


def test_what_a_detector_has_seen_is_left_out_also_noisy_or_attacked():
    seen = pictures(60)[:3]
    images = torch.cat([IMAGES[:5], IMAGES[:1], seen[:1], with_noise(seen[1])[None]])
    elsewhere = torch.stack([each.image for each in attacks.pgd(MODEL, torch.cat([seen[2:], IMAGES[4:6]]))])
    attacked = {"theirs": dict(zip("abcd", [*elsewhere, IMAGES[0]], strict=True))}
    evaluation = vision.evaluate(MODEL, images, {"ours": DETECTOR}, attacks={}, attacked=attacked)
    assert [(name, "copy" in why) for name, why in evaluation.left_out] == [
        ("5", True),
        ("6", False),
        ("7", False),
        ("a", False),
    ]
    found = [(r.file, r.source, bool(r.scores)) for r in evaluation.records if r.kind == "theirs"]
    assert found == [("b", "4", True), ("c", None, True), ("d", "0", False)]
    assert evaluation.detectors["margin"].caught == {}  # five photographs allow no threshold at 5%


def test_the_shipped_detector_knows_its_photographs_when_resaved_and_no_others(resnet50, shared_data):
    rows = (shared_data / "photos.csv").read_text(encoding="utf-8").splitlines()[251:451]
    images = load_images([shared_data / "photos" / row.split(",")[0] for row in rows], resnet50)
    seen = shipped_detector(resnet50).calibration.sources()
    known = [seen.of(sketch(with_noise(resaved(image)))) is not None for image in images]
    assert known == [True] * 50 + [False] * 150


def test_an_interrupted_run_resumes_and_a_second_detector_reuses_its_attacks(tmp_path, monkeypatch):
    expected, attacked = vision.evaluate(MODEL, IMAGES, {"ours": DETECTOR}, attacks=QUICK), []

    def stop_halfway(doing, done, total):
        if done >= total / 2:
            raise KeyboardInterrupt

    def run(detector=DETECTOR, suite=QUICK, **options):
        store = EvaluationFolder(tmp_path)
        return vision.evaluate(
            MODEL, IMAGES, {"ours": detector}, attacks=suite, adaptive=0, store=store, **options
        )

    call = Attack.__call__
    monkeypatch.setattr(Attack, "__call__", lambda *given: attacked.append(len(given[2])) or call(*given))
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop_halfway)
    assert 0 < sum(attacked) < 80
    resumed = run()
    assert (resumed.detectors, resumed.attacks) == (expected.detectors, expected.attacks)
    other = run(vision.calibrate(MODEL, pictures(60, seed=2)))
    assert scored(other, "clean")[0].scores["ours"] != scored(resumed, "clean")[0].scores["ours"]
    assert sum(attacked) == 80

    lost, edited, another = sorted((tmp_path / "attacked" / "deepfool").iterdir())[:3]
    lost.unlink(), edited.write_bytes(another.read_bytes())
    run(suite=QUICK | {"one step": Attack("fgsm", budget=2 / 255)})
    assert sum(attacked) == 80 + 2 + 40


def test_a_folder_serves_one_model_and_nothing_else(tmp_path):
    vision.evaluate(MODEL, IMAGES[:2], attacks={}, store=EvaluationFolder(tmp_path / "out"))
    with pytest.raises(InputError, match="other weights"):
        vision.evaluate(
            vision.Classifier(linear_network(seed=1)), IMAGES, store=EvaluationFolder(tmp_path / "out")
        )
    with pytest.raises(InputError, match="something other than an evaluation"):
        EvaluationFolder(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detectors": {"mine": lambda images: images.mean()}}, "1 scores for 8 images"),
        ({"detectors": {"mine": lambda images: brightness(images) * np.nan}}, "not finite"),
        ({"detectors": {"mine": lambda images: None}}, "one number for each"),
        ({"detectors": {"margin": brightness}}, "name of a baseline"),
        ({"detectors": DETECTOR}, "a name"),
        ({"detectors": {"ours": vision.calibrate(MODEL, IMAGES)}}, "All 40 are left out"),
        (
            {"detectors": {"ours": vision.calibrate(vision.Classifier(NETWORK, mean=0.1), pictures(28))}},
            "mean",
        ),
        ({"attacks": ["deepfool"]}, "Name each attack"),
        ({"attacked": IMAGES}, "Name each set"),
        ({"store": "out"}, "EvaluationFolder"),
        ({"labels": ["cat"] * 40}, "no class names"),
        ({"labels": [0]}, "1 labels for 40"),
        ({"labels": [7] * 40}, "counted from 0"),
        ({"attacked": {"clean": IMAGES}}, "two sets"),
        ({"attacked": {"small": pictures(1, 8)}}, "one shape"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        vision.evaluate(MODEL, IMAGES, **options)


@pytest.mark.parametrize("shift", [0, 1, 3.5])
def test_the_auroc_interval_covers_the_truth(shift):
    random, truth = np.random.default_rng(0), norm.cdf(shift / 2**0.5)
    found = [estimates.auroc(random.normal(size=40), random.normal(shift, size=30)) for _ in range(150)]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.92
    assert np.mean([each.high - each.low for each in found]) < 0.3


@pytest.mark.parametrize("channels", [1, 3])
def test_feature_squeezing_is_the_largest_distance_of_its_three_squeezers(channels):
    """On stripes, two pixels wide and on the 5-bit grid, only the median changes anything."""
    network, image = linear_network(channels=channels), torch.zeros(1, channels, 24, 24)
    image[..., ::4] = image[..., 1::4] = 1
    median = torch.maximum(image, torch.cat([image[..., :1], image[..., :-1]], dim=3))
    distance = (network(image).softmax(dim=1) - network(median).softmax(dim=1)).abs().sum().item()
    assert distance > 0.01
    assert baselines.feature_squeezing(vision.Classifier(network), image) == pytest.approx(distance, abs=1e-4)


def test_the_noise_spans_eight_levels_each_way():
    assert ((with_noise(IMAGES[0]) - IMAGES[0]) * 255).round().unique().tolist() == list(range(-8, 9))
