"""Train AdaBoost on one (model, attack) pair and test it on another, never on a photograph that it saw."""

import numpy as np

from eigentilt.vision.scorers.kp import KPScorer

FOLDS = 5
PAPERS_ATTACKS = ("deepfool", "cw", "jsma")
FEATURES = {
    "(k, p)": lambda record: (record["k"] / record["height"], record["p"]),
    "margin": lambda record: (record["margin"], 0.0),
}


def usable(records):
    return {name: record for name, record in records.items() if record["usable"]}


def pairs_of(measured, *, rounded):
    """For each model and attack, the clean records and the attacked ones. JSMA never leaves the grid."""
    return {
        (each["model"], attack): (
            usable(each["kinds"]["clean"]),
            usable(each["kinds"][attack if rounded or attack == "jsma" else f"{attack} unrounded"]),
        )
        for each in measured
        for attack in PAPERS_ATTACKS
    }


def accuracy_matrix(pairs, features):
    """Rows train and columns test. A photograph is in one fold, for every model and in every version."""
    photographs = sorted({name for clean, _ in pairs.values() for name in clean})
    right = np.zeros((len(pairs), len(pairs)))
    for fold in range(FOLDS):
        held_out = set(photographs[fold::FOLDS])
        for row, training in enumerate(pairs.values()):
            scorer = KPScorer.fit(
                *(
                    [features(each) for name, each in side.items() if name not in held_out]
                    for side in training
                )
            )
            for column, testing in enumerate(pairs.values()):
                right[row, column] += sum(
                    (scorer.vote(features(side[name])) > 0) == is_attacked
                    for is_attacked, side in enumerate(testing)
                    for name in held_out & side.keys()
                )
    return right / [len(clean) + len(attacked) for clean, attacked in pairs.values()]


def within_and_across(matrix):
    return matrix.diagonal().mean(), matrix[~np.eye(len(matrix), dtype=bool)].mean()
