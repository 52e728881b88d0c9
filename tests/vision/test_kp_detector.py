import numpy as np
import pytest
import torch
from sklearn.ensemble import AdaBoostClassifier
from toys import linear_network, pictures

from eigentilt import InputError, vision
from eigentilt.io.detectors import load_detector, save_detector
from eigentilt.vision.scorers.kp import KPScorer

MODEL = vision.Classifier(linear_network())


def fooled(images):
    return torch.stack([outcome.image for outcome in vision.attacks.deepfool(MODEL, images)])


@pytest.mark.parametrize("apart", [0, 0.3, 5])
def test_the_stored_trees_vote_as_scikit_learn_does(apart):
    clean, attacked, new = np.random.default_rng(0).random((3, 60, 2))
    points = np.vstack([clean, attacked + apart, new])
    forest = AdaBoostClassifier(n_estimators=200, random_state=0).fit(points[:120], [0] * 60 + [1] * 60)
    scorer = KPScorer.fit(clean, attacked + apart)
    assert [2 * scorer.vote(point) for point in points] == pytest.approx(forest.decision_function(points))


def test_it_catches_boundary_attacks_at_the_chosen_rate_and_survives_saving(tmp_path):
    detector, new = vision.train_kp_detector(MODEL, pictures(90)), pictures(100, seed=1)
    save_detector(detector, tmp_path / "d.json")
    loaded = load_detector(tmp_path / "d.json", MODEL)
    clean, attacked = loaded.scan(new, 0.2), loaded.scan(fooled(new), 0.2)
    assert clean == detector.scan(new, 0.2)
    assert sum(verdict.flagged for verdict in clean) <= 35
    assert sum(verdict.flagged for verdict in attacked) >= 70
    assert loaded.score(new[:3]).tolist() == pytest.approx([verdict.score for verdict in clean[:3]])


def test_attacked_copies_of_the_ranked_images_are_kept_out_of_training(monkeypatch):
    sizes, fit = [], KPScorer.fit
    monkeypatch.setattr(KPScorer, "fit", lambda *sets: sizes.extend(map(len, sets)) or fit(*sets))
    vision.train_kp_detector(MODEL, pictures(30), [fooled(pictures(30)), fooled(pictures(4, seed=1))])
    assert sizes == [10, 10 + 4]


def test_too_few_attacked_images_are_refused():
    with pytest.raises(InputError, match="at least 2 attacked"):
        vision.train_kp_detector(MODEL, pictures(30), fooled(pictures(1)))
