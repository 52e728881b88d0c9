"""From every image's scores to the figures."""

from bisect import bisect_left
from collections.abc import Sequence

from eigentilt.vision.detection.conformal import p_value
from eigentilt.vision.evaluation import estimates
from eigentilt.vision.evaluation.adaptive import ATTACK, AdaptiveAttack
from eigentilt.vision.evaluation.results import AdaptiveResult, AttackResult, DetectorResult, Record
from eigentilt.vision.evaluation.scoring import NamedDetector
from eigentilt.vision.evaluation.suite import CLEAN, HARMLESS, Attack


def attack_result(attack: Attack | None, records: Sequence[Record]) -> AttackResult:
    judged = [record.facts for record in records if record.facts]
    sizes = [(facts.l0, facts.l2, facts.linf) for facts in judged if facts.success]
    l0, l2, linf = map(estimates.median, zip(*sizes, strict=True)) if sizes else (None, None, None)
    success = estimates.share([facts.success for facts in judged]) if judged else None
    n_scored = sum(bool(record.scores) for record in records)
    return AttackResult(attack, n_scored, len(records) - len(judged), success, l0, l2, linf)


def detector_result(named: NamedDetector, by_kind: dict[str, list[Record]], rate: float) -> DetectorResult:
    name, clean = named.name, by_kind[CLEAN]
    scored = {kind: kept for kind, records in by_kind.items() if (kept := [r for r in records if r.scores])}
    clean_scores = {record.source: record.scores[name] for record in clean}
    reference, aurocs, shares = sorted(clean_scores.values()), {}, {}
    for kind, records in scored.items():
        if kind not in HARMLESS:
            aurocs[kind] = estimates.auroc(reference, [record.scores[name] for record in records])
        if named.calibration is None and 1 / len(clean) > rate:
            continue
        for record in records:
            if named.calibration:
                others: Sequence[float] = named.calibration.scores
            else:
                others = _without(reference, clean_scores.get(record.source))
            record.flagged[name] = p_value(record.scores[name], others) <= rate
        shares[kind] = estimates.share([record.flagged[name] for record in records])
    return DetectorResult(
        named.calibration.description if named.calibration else None,
        aurocs,
        caught={kind: estimate for kind, estimate in shares.items() if kind not in HARMLESS},
        false_alarms={kind: estimate for kind, estimate in shares.items() if kind in HARMLESS},
    )


def adaptive_result(attack: AdaptiveAttack, records: Sequence[Record]) -> AdaptiveResult:
    name, stand_in = attack.named.name, attack.stand_in.name if attack.stand_in else None
    fooled = estimates.share([name in record.scores for record in records])
    through = estimates.share([not record.flagged.get(name, True) for record in records])
    return AdaptiveResult(name, attack.setting, stand_in, ATTACK, fooled, through)


def _without(sorted_scores: list[float], own: float | None) -> list[float]:
    """No image has a say in the threshold that it, or any copy of it, is held to."""
    if own is None:
        return sorted_scores
    place = bisect_left(sorted_scores, own)
    return sorted_scores[:place] + sorted_scores[place + 1 :]
