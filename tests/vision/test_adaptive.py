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
