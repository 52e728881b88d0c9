"""The audit of one PCA: what it takes to tilt it, what it rests on, and how many components to keep."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eigentilt.errors import InputError
from eigentilt.formatting import Section, as_text
from eigentilt.matrices.arrays import Array, Data
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.passes import ALL
from eigentilt.matrices.standardised import Standardised
from eigentilt.matrices.views import Without
from eigentilt.results import Radians, Result
from eigentilt.subspace.angles import RIGHT_ANGLE, subspace_distance
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.findings import advice as advising
from eigentilt.subspace.findings.advice import Advice, Neighbour
from eigentilt.subspace.findings.costs import REFERENCE_TILT, TILTS, TiltCost, cost_of
from eigentilt.subspace.findings.exposure import Exposure, exposure_of
from eigentilt.subspace.findings.noise import SamplingNoise, Wobble, random_tilt, sampling_noise
from eigentilt.subspace.findings.regression import CrossValidation, Regression, Response
from eigentilt.subspace.fit import Fit, fit_pca, with_fixed_signs
from eigentilt.subspace.outliers.outlier_map import OutlierMap, RowModel
from eigentilt.subspace.outliers.suspects import set_aside
from eigentilt.subspace.pipelines import Settings
from eigentilt.subspace.selection import n_components_for
from eigentilt.subspace.solvers import MOST_TO_DECOMPOSE
from eigentilt.subspace.solvers.spectrum import SpectrumRequest
from eigentilt.subspace.threats import Threat
from eigentilt.subspace.tilt import Tilt, tilt_of

REACH = 3  # neighbours on each side of k
SMALL_LOSS = 0.05  # of the explained variance
Stability = Literal["holds", "borderline", "holds in part", "does not hold", "untested"]


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """The findings of [`audit`][eigentilt.audit]. Print it for a summary, or call `to_html` for a report.

    Angles are in radians, and k is the number of components.

    Attributes
    ----------
    name, n_samples, n_features, columns
        The file's name, if there is one; the size of the analysed table; and its columns' names.
    left_out, notes
        The other columns, each with the reason; and what else was done to a file's contents.
    n_components, center, scale, rule
        The PCA that was audited, and how k was chosen if it was not given as a number.
    refitted_steps, fixed_steps
        A pipeline's steps that are fitted again on tampered data, and those that are held as they are.
    singular_values, components, explained_variance, data_norm
        The leading singular values; the components in rows; their share of the variance; the table's norm.
    determined
        False where σ_k and σ_{k+1} are tied, so that the data does not single out one subspace.
    advice
        The k to use, and the others that would serve.
    neighbours, safer
        k and up to three on each side; and the nearest that is harder to tilt and serves no worse.
    regression
        With a response, the cross-validated error for each k.
    costs
        The smallest change of values that tilts by 1°, 10°, 30° and 90°. It is empty if k spans every column.
    exposure
        The other threats, and the rows and columns that matter. It is None where nothing can tilt the
        subspace, or the data does not determine it, or both sides of the table pass 10,000.
    random_tilt
        The median tilt from random noise as large as the change that 10° takes.
    noise, wobble
        How far another sample would tilt the subspace; which components that spares, and what it costs.
    constant_columns, dominant_columns
        The positions of columns that don't vary, and of those that hold most of the variance through a
        spread ten times the typical one.
    estimator_tilt
        How far a given estimator's own subspace is from the exact one of X.
    attack, attack_error
        The worst tilt under the threat that was named; with a response, the error after it.
    max_tilt, passed
        The gate's limit, and whether that threat is proved to stay within it.

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_wine
    >>> audit = et.audit(load_wine(as_frame=True).data, 5, scale=True)
    >>> audit.stability, audit.advice.n_components, audit.exposure.weakest_column.label
    ('holds in part', 3, 'magnesium')
    """

    name: str | None
    n_samples: int
    n_features: int
    columns: tuple[str, ...]
    left_out: dict[str, str]
    notes: tuple[str, ...]
    n_components: int
    center: bool
    scale: bool
    rule: str | None
    refitted_steps: tuple[str, ...]
    fixed_steps: tuple[str, ...]
    singular_values: Array
    components: Array = field(repr=False)
    explained_variance: float
    data_norm: float
    determined: bool
    advice: Advice
    neighbours: tuple[Neighbour, ...]
    safer: Neighbour | None
    regression: Regression | None
    costs: tuple[TiltCost, ...]
    exposure: Exposure | None
    random_tilt: Radians | None
    noise: SamplingNoise | None
    wobble: Wobble | None
    constant_columns: tuple[int, ...]
    dominant_columns: tuple[int, ...]
    estimator_tilt: Radians | None
    attack: Tilt | None
    attack_error: float | None
    max_tilt: Radians | None
    passed: bool | None
    fit: Fit = field(repr=False)

    @property
    def stability(self) -> Stability:
        """Whether k holds against chance alone.

        It "holds" if under one sample in twenty tilts it by 10°, and is "borderline" if under half do. Beyond
        that it "holds in part" if its first components hold or it keeps 95% of its explained variance.
        """
        if not self.costs:
            return "holds"
        if not self.determined or (self.scale and self.constant_columns):
            return "does not hold"
        if not self.noise or not self.wobble:
            return "untested"
        if self.noise.median < REFERENCE_TILT:
            return "holds" if self.noise.high < REFERENCE_TILT else "borderline"
        costs_little = self.wobble.lost_variance < SMALL_LOSS * self.explained_variance
        return "holds in part" if self.wobble.n_stable or costs_little else "does not hold"

    @property
    def verdict(self) -> str:
        """The main findings in words, with the gravest first."""
        from eigentilt.report.certificate import main_findings

        return " ".join(main_findings(self))

    def outlier_map(self, X: Data | None = None, *, confidence: float = 0.99) -> OutlierMap:
        """T² and Q of each row, with limits, by the PCA of the rows that are not suspect.

        Parameters
        ----------
        X
            New rows. The default is the audited ones.
        confidence
            The probability with which an honest, normal row stays below each limit.
        """
        dataset = self.fit.dataset if X is None else self.fit.dataset.new_rows(X)
        labels = dataset.labels
        if dataset.kept_rows is not None:
            labels = Labels.named(labels.rows(dataset.kept_rows.tolist()), None)
        return RowModel.of(screened(self)[1]).outlier_map(dataset.values, labels, confidence)

    def predict(self, X: Data, *, confidence: float = 0.99) -> NDArray[np.intp]:
        """−1 for each row of X that passes a limit of `outlier_map`, and 1 for the others."""
        return np.where(self.outlier_map(X, confidence=confidence).beyond, -1, 1)

    @property
    def suspects(self) -> tuple[int, ...]:
        """The positions of all the suspect rows."""
        return tuple(self.fit.dataset.origins(screened(self)[0]))

    def cleaned(self) -> Array:
        """The analysed table without its suspect rows."""
        return np.array(Without(self.fit.data.values, screened(self)[0])[ALL, ALL], np.float64)

    def summary(self) -> str:
        """All the findings as text, as the command prints them. `str` gives the main ones."""
        from eigentilt.report.certificate import sections

        return as_text(sections(self).values())

    def to_dict(self) -> dict[str, Any]:
        record = {"verdict": self.verdict, "stability": self.stability, **super().to_dict()}
        keys = "constant_columns", "dominant_columns"
        return record | {key: [self.columns[column] for column in getattr(self, key)] for key in keys}

    def to_html(self) -> str:
        from eigentilt.report.audit import audit_page

        return audit_page(self)

    def _summary(self) -> list[Section]:
        from eigentilt.report.certificate import SHORT_SUMMARY, sections

        return list(map(sections(self).__getitem__, SHORT_SUMMARY))


def screened(audit: Audit) -> tuple[NDArray[np.intp], Fit]:
    """The suspect rows of the analysed table, and the fit to the others."""
    return audit.fit.derived(set_aside) if audit.exposure else (np.arange(0), audit.fit)


def audit_of(
    dataset: Dataset,
    settings: Settings,
    resamples: int | None,
    response: Response | None,
    threat: Threat | None,
    max_tilt: float | None,
) -> Audit:
    values, center, scale = dataset.values, settings.center, settings.scale
    k, selection = 0, None
    if settings.n_components is not None:
        k, selection = n_components_for(settings.n_components, values, center, scale)
    if response and dataset.kept_rows is not None:
        response = replace(response, values=response.values[dataset.kept_rows])
    if response and len(response.values) != values.shape[0]:
        raise InputError(
            f"The response has {len(response.values):,} values, but there are {values.shape[0]:,} rows."
        )
    advice, validation, errors = None, None, None
    if not k or response:
        rough = advising.fit_to_advise_on(values, center=center, scale=scale)
        if response:
            validation = CrossValidation(rough, response.values)
            tried = min(validation.most_components, advising.MOST_COMPONENTS)
            errors = validation.errors(max(tried, k) + REACH)
            advice = advising.advice_by_error(rough, errors[1 : tried + 1], response.name)
        advice = advice or advising.advice_by_signal(rough)
        k = k or advice.n_components

    complete = min(values.shape) <= MOST_TO_DECOMPOSE
    request = SpectrumRequest(k + REACH + 1, first_gap=max(k - REACH, 1), vectors=True, complete=complete)
    fit = replace(
        fit_pca(values, k, request, center=center, scale=scale), selection=selection, source=dataset
    )
    if (data := fit.data).norm == 0:
        raise InputError("Every column is constant, so there are no components to audit.")
    advice = advice or advising.advice_by_signal(fit)
    neighbours = advising.neighbours_of(fit, REACH, None if errors is None else errors[1:])
    regression = None
    if response and errors is not None:
        regression = Regression(
            response.name, tuple(errors[1:-REACH].tolist()), float(errors[k]), float(errors[0])
        )
    costs = () if fit.spans_everything else tuple(cost_of(fit, tilt) for tilt in TILTS)
    tiltable = complete and fit.determined and not fit.spans_everything
    budget = costs[TILTS.index(REFERENCE_TILT)].budget if tiltable else 0
    attack = tilt_of(fit, threat) if threat else None
    if attack:
        attack.achieved  # noqa: B018  (built now, while a cluster still holds the rows)
    noise, wobble = (None, None) if fit.spans_everything else sampling_noise(fit, resamples)
    return Audit(
        name=dataset.name,
        n_samples=data.n_samples,
        n_features=data.n_features,
        columns=tuple(dataset.columns),
        left_out=dataset.left_out,
        notes=dataset.notes,
        n_components=k,
        center=center,
        scale=scale,
        rule=selection.description if selection else advice.reason if settings.n_components is None else None,
        refitted_steps=settings.refitted_steps,
        fixed_steps=settings.fixed_steps,
        singular_values=fit.singular_values(request.count),
        components=with_fixed_signs(fit.components),
        explained_variance=fit.explained_variance,
        data_norm=data.norm,
        determined=fit.determined,
        advice=advice,
        neighbours=neighbours,
        safer=advising.safer_among(neighbours, k, advice.serving),
        regression=regression,
        costs=costs,
        exposure=exposure_of(fit, REFERENCE_TILT, validation) if tiltable else None,
        random_tilt=random_tilt(fit, budget) if budget else None,
        noise=noise,
        wobble=wobble,
        constant_columns=tuple(np.flatnonzero(data.moments.std == 0).tolist()),
        dominant_columns=_dominant_columns(data),
        estimator_tilt=_estimator_tilt(fit, settings.components),
        attack=attack,
        attack_error=validation.error_after(attack) if validation and attack else None,
        max_tilt=max_tilt,
        passed=bool(attack.bound <= max_tilt) if attack and max_tilt is not None else None,
        fit=fit,
    )


def _estimator_tilt(fit: Fit, components: Array | None) -> float | None:
    if components is None:
        return None
    return (
        subspace_distance(fit.components, components) if len(components) == fit.n_components else RIGHT_ANGLE
    )


def _dominant_columns(data: Standardised) -> tuple[int, ...]:
    std = data.moments.std
    if data.scale or not std.any():
        return ()
    large = np.flatnonzero(std >= 10 * np.quantile(std[std > 0], 0.5, method="lower"))
    if (std[large] ** 2).sum() < 0.5 * (std**2).sum():
        return ()
    return tuple(large[np.argsort(-std[large])].tolist())
