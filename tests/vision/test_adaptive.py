import pytest
import torch
from toys import linear_network, pictures, witness_network

from eigentilt import InputError, vision
from eigentilt.io.evaluations import EvaluationFolder

MODEL, WITNESS = vision.Classifier(linear_network()), vision.Classifier(witness_network())
CLEAN, IMAGES = pictures(90), pictures(16, seed=1)
DETECTOR = vision.calibrate(MODEL, CLEAN, witness=WITNESS)


def through(outcomes, detector=DETECTOR):
    images = torch.stack([outcome.image for outcome in outcomes])
    fooled = MODEL(images).argmax(dim=1) != MODEL(IMAGES).argmax(dim=1)
    assert fooled.tolist() == [outcome.success for outcome in outcomes]
    return sum(
        each.success and not verdict.flagged
        for each, verdict in zip(outcomes, detector.scan(images), strict=True)
    )


@pytest.mark.parametrize("detector", [DETECTOR, vision.calibrate(MODEL, CLEAN)])
def test_at_a_large_budget_it_always_wins_where_pgd_is_caught(detector):
    assert through(vision.attacks.adaptive(detector, IMAGES, 48 / 255), detector) == len(IMAGES)
    assert through(vision.attacks.pgd(MODEL, IMAGES, 48 / 255), detector) <= len(IMAGES) / 2


def test_at_a_small_budget_it_still_fools_the_model_wherever_pgd_does():
    assert all(outcome.success for outcome in vision.attacks.pgd(MODEL, pictures(64, seed=1)))
    assert all(outcome.success for outcome in vision.attacks.adaptive(DETECTOR, pictures(64, seed=1)))


def test_the_budget_holds_on_the_8_bit_grid_and_a_target_is_reached():
    targets = (MODEL(IMAGES).argmax(dim=1) + 1) % 5
    outcomes = vision.attacks.adaptive(DETECTOR, IMAGES, 16 / 255, target=targets)
    levels = 255 * torch.stack([outcome.image for outcome in outcomes])
    torch.testing.assert_close(levels, levels.round(), atol=1e-4, rtol=0)
    assert (levels - 255 * IMAGES).round().abs().max() <= 16
    assert [outcome.label for outcome in outcomes] == targets.tolist()


def test_with_a_stand_in_the_witness_sees_nothing_of_the_attack():
    seen, network = [], witness_network()
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    detector = vision.calibrate(MODEL, CLEAN, witness=vision.Classifier(network))
    seen.clear()
    assert any(outcome.success for outcome in vision.attacks.adaptive(detector, IMAGES, stand_in=MODEL))
    assert seen == []


def test_what_it_cannot_attack_is_refused():
    with pytest.raises(InputError, match="needs a detector"):
        vision.attacks.adaptive(MODEL, IMAGES)
    with pytest.raises(InputError, match="this detector has none"):
        vision.attacks.adaptive(vision.calibrate(MODEL, CLEAN), IMAGES, stand_in=MODEL)
    opaque = vision.Classifier(lambda images: WITNESS(images).detach(), name="opaque")
    with pytest.raises(InputError, match='No gradient flows through "opaque"'):
        vision.attacks.adaptive(vision.calibrate(MODEL, CLEAN, witness=opaque), IMAGES)


def test_evaluate_runs_both_settings_on_a_sample_and_resumes(tmp_path, monkeypatch):
    def run():
        store = EvaluationFolder(tmp_path)
        return vision.evaluate(MODEL, IMAGES, {"ours": DETECTOR}, attacks={}, adaptive=16, store=store)

    private, known = run().adaptive
    assert (private.setting, private.stand_in, known.setting, known.stand_in) == (
        "private",
        MODEL.name,
        "known",
        None,
    )
    assert known.through.value == through(vision.attacks.adaptive(DETECTOR, IMAGES)) / 16
    monkeypatch.setitem(vision.attacks.METHODS, "adaptive", None)
    assert run().adaptive == [private, known]


def test_a_witness_of_another_size_is_attacked_through():
    network = torch.nn.Sequential(torch.nn.AvgPool2d(2), witness_network())
    larger = vision.Classifier(network, preprocessing=vision.Preprocessing((48, 48)))
    detector = vision.calibrate(MODEL, CLEAN, witness=larger)
    assert through(vision.attacks.adaptive(detector, IMAGES, 48 / 255), detector) == len(IMAGES)
    assert any(each.success for each in vision.attacks.adaptive(DETECTOR, IMAGES, stand_in=larger, steps=5))


@pytest.mark.parametrize(
    ("witness", "stand_in", "message"),
    [
        (vision.Classifier(lambda images: WITNESS(images).detach()), None, "No gradient .* --adaptive 0"),
        (WITNESS, vision.Classifier(linear_network(classes=4)), "has 4 classes"),
        (None, MODEL, "no detector here has one"),
    ],
)
def test_evaluate_refuses_unfit_networks_before_any_work(tmp_path, witness, stand_in, message):
    detectors = {"ours": vision.calibrate(MODEL, CLEAN[:30], witness=witness)}
    with pytest.raises(InputError, match=message):
        vision.evaluate(MODEL, IMAGES, detectors, stand_in=stand_in, store=EvaluationFolder(tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_another_function_as_the_stand_in_does_not_resume_the_first_ones_attacks(tmp_path):
    def scores(seed, store):
        stand_in = vision.Classifier(linear_network(seed=seed).forward)
        options = {"attacks": {}, "adaptive": 4, "baselines": False, "stand_in": stand_in, "store": store}
        records = vision.evaluate(MODEL, IMAGES[:4], {"ours": DETECTOR}, **options).records
        return [record.scores for record in records if record.kind == "adaptive-private"]

    folder = EvaluationFolder(tmp_path)
    assert scores(0, folder) != scores(1, folder) == scores(1, None)
