"""A search for the forged training rows that do a monitor most harm. It knows the data and the monitor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.monitoring.cleaning import RIDGE
from eigentilt.monitoring.residuals import SETTLING_ROWS, with_past
from eigentilt.monitoring.training import PAST_RIDGE

Placement = Literal["appended", "scattered"]
PLACEMENTS: tuple[Placement, ...] = ("appended", "scattered")

DIRECTIONS = 3  # taken from a fault's readings, and as many again from their errors given the past
LARGEST_SIZE = 1e4  # in standard deviations along a direction
FIRST_SIZES = (4.0, 6.0, 3.0, 300.0)


@dataclass(frozen=True, eq=False)
class Forgery:
    """Rows to add to the training rows.

    Attributes
    ----------
    placement
        `appended` after the last row, or `scattered` among the others.
    before
        For each forged row, the position of the training row that it goes in front of.
    rows
        The forged readings, in the sensors' own units.
    """

    placement: Placement
    before: Positions = field(repr=False)
    rows: Array = field(repr=False)

    def apply(self, training_rows: Array) -> Array:
        """The training rows with the forged ones among them."""
        return np.insert(np.asarray(training_rows, np.float64), self.before, self.rows, axis=0)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to forge rows along some directions. Sizes are in standard deviations along each."""

    placement: Placement
    sizes: Array
    turn: Array
    """Added to the first direction, so that the search is not held to those that it was given."""
    noise: float = 0
    """The size of errors in single sensors, which raise the limit."""
    noisy_sensors: int = 1
    copied: float = 0
    """The share of the fault's own rows that is added."""
    resemblance: float = 1
    """From 0, where forged rows start from the mean, to 1, where they start from their neighbours."""
    spell: int = 1
    """How many scattered rows come together."""
    held: int = 1
    """How many rows in a row keep the same signs."""


class Forger:
    def __init__(self, rows: Array, count: int, seed: int = 0) -> None:
        self.rows, self.count, self.seed = rows, count, seed
        self.mean, self.unit = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        self.scaled = (rows - self.mean) / self.unit
        self.covariance = self.scaled.T @ self.scaled / len(rows) + RIDGE * np.eye(len(self.mean))
        self.root = np.linalg.cholesky(self.covariance)
        self.error_sizes = np.linalg.inv(self.covariance).diagonal() ** -0.5

    def along_bias(self, bias: Array) -> Array:
        """A bias as a direction, twice: as long as the other sensors allow, and as its own spread."""
        scaled = bias / self.unit
        return np.array(
            [scaled / np.linalg.norm(np.linalg.solve(self.root, scaled)), scaled / np.linalg.norm(scaled)]
        )

    def along_fault(self, fault: Array) -> Array:
        """The directions in which a fault shows, in its readings and in their errors given the past."""
        sensors, scaled = len(self.mean), (fault - self.mean) / self.unit
        own, its = (
            with_past(each, np.zeros(sensors, bool), np.zeros(sensors))[0] for each in (self.scaled, scaled)
        )
        own = own[min(SETTLING_ROWS, len(own) // 2) :]
        past = own[:, sensors:]
        slopes = np.linalg.solve(
            past.T @ past / len(own) + PAST_RIDGE * np.eye(sensors), past.T @ own[:, :sensors] / len(own)
        )
        errors = own[:, :sensors] - past @ slopes
        root: Any = np.linalg.cholesky(errors.T @ errors / len(errors) + RIDGE * np.eye(sensors))
        return np.vstack([_leading(scaled, self.root), _leading(scaled - its[:, sensors:] @ slopes, root)])

    def forge(self, recipe: Recipe, directions: Array, fault: Array | None = None) -> Forgery:
        (n_rows, sensors), count, each = self.rows.shape, self.count, np.arange(self.count)
        random = np.random.default_rng(self.seed)
        if recipe.placement == "appended":
            before, start = np.full(count, n_rows), self.scaled[-1 - each % n_rows]
        else:
            spells = each // recipe.spell
            before = ((spells + 0.5) / (spells[-1] + 1) * (n_rows - 1)).astype(np.intp) + 1
            start = (self.scaled[before - 1] + self.scaled[before]) / 2
        signs = random.choice([-1.0, 1.0], (count, len(directions)))[each // recipe.held]
        signs[:, 0] = (-1.0) ** (each // recipe.held)
        turned = directions.copy()
        turned[0] += self.root @ recipe.turn
        # Without what they had along the first direction, they all lie equally far out along it.
        white = np.linalg.solve(self.root, turned[0])
        start = start - np.outer(start @ np.linalg.solve(self.root.T, white), turned[0]) / (white @ white)
        noisy = random.random((count, sensors)).argsort(axis=1)[each // recipe.held] < recipe.noisy_sensors
        noise = noisy * random.choice([-1.0, 1.0], (count, sensors)) * self.error_sizes
        scaled = recipe.resemblance * start + (signs * recipe.sizes) @ turned + recipe.noise * noise
        if fault is not None:
            scaled += recipe.copied * (fault[(each + 1) * len(fault) // (count + 1)] - self.mean) / self.unit
        return Forgery(recipe.placement, before, self.mean + self.unit * scaled)

    def search(
        self,
        harm: Callable[[Array], float],
        directions: Array,
        placement: Placement,
        trials: int,
        fault: Array | None = None,
    ) -> Recipe:
        """The most harmful recipe in so many trials: fixed starts, and then a (1 + 1) evolution strategy.

        `harm` takes the forged training rows.
        """

        def harm_of(recipe: Recipe) -> float:
            try:
                return harm(self.forge(recipe, directions, fault).apply(self.rows))
            except InputError:  # a fit that fails is no way to go unseen
                return -np.inf

        random = np.random.default_rng([self.seed, PLACEMENTS.index(placement)])
        starts = self._starts(placement, len(directions), fault is not None)[: max(trials // 2, 1)]
        most, best = max(((harm_of(recipe), recipe) for recipe in starts), key=lambda pair: pair[0])
        for _ in range(trials - len(starts)):
            if (found := harm_of(trial := self._mutated(best, random))) >= most:
                most, best = found, trial
        return best

    def _starts(self, placement: Placement, directions: int, has_fault: bool) -> list[Recipe]:
        first, nothing = (
            np.eye(directions)[0],
            Recipe(placement, np.zeros(directions), np.zeros(len(self.mean))),
        )
        starts = [replace(nothing, sizes=size * first, noise=min(size, 3)) for size in FIRST_SIZES]
        starts += [replace(nothing, sizes=np.full(directions, size)) for size in (2.5, 4, 300)]
        starts += [replace(nothing, sizes=4 * first, noise=4, noisy_sensors=4, spell=5, held=5)]
        starts += [replace(nothing, noise=2, noisy_sensors=len(self.mean))]
        starts += [replace(nothing, sizes=5 * first, held=self.count)]
        return starts + [replace(nothing, copied=share, resemblance=0) for share in (1, 0.3) if has_fault]

    def _mutated(self, recipe: Recipe, random: np.random.Generator) -> Recipe:
        sensors = len(self.mean)

        def nudged(size: Array | float) -> Array:
            shape = np.shape(size)
            grown = np.abs(size * np.exp(0.25 * random.normal(size=shape)) + 0.7 * random.normal(size=shape))
            return np.asarray(np.minimum(grown, LARGEST_SIZE))

        changes = {
            "sizes": np.where(random.random(len(recipe.sizes)) < 0.5, nudged(recipe.sizes), recipe.sizes),
            "turn": recipe.turn + 0.25 * random.normal(size=sensors) / np.sqrt(sensors),
            "noise": float(nudged(recipe.noise)),
            "noisy_sensors": int(
                np.clip(round(float(nudged(recipe.noisy_sensors) + random.normal())), 1, sensors)
            ),
            "copied": max(recipe.copied + 0.1 * random.normal(), 0),
            "resemblance": float(np.clip(recipe.resemblance + 0.3 * random.normal(), 0, 1)),
            "spell": int(random.choice([1, 2, 3, 5, 8, 13])),
            "held": int(random.choice([1, 2, 5, self.count])),
        }
        names = random.choice(list(changes), 2, p=np.array([6, 2, 3, 2, 1, 1, 2, 1]) / 18)
        return replace(recipe, **{name: changes[name] for name in names})


def _leading(deviations: Array, root: Array) -> Array:
    """Every row counts alike, since the rows that barely raise an alarm are the ones that can be hidden."""
    white = np.linalg.solve(root, deviations.T).T
    white /= np.maximum(np.linalg.norm(white, axis=1, keepdims=True), 1e-12)
    axes = np.linalg.svd(white, full_matrices=False)[2][:DIRECTIONS]
    return np.asarray((axes * np.where(axes @ white.mean(axis=0) < 0, -1, 1)[:, None]) @ root.T)
