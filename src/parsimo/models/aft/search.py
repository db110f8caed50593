"""The cross-validated choice of the genes' penalty and of the clinical ridge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parsimo.models.aft.clinical import Ridge
from parsimo.models.aft.cohort import (
    NO_GENES,
    TUNING_TOL,
    Cohort,
    Fit,
    GenePenalty,
    Positions,
    UnsolvedError,
)
from parsimo.models.aft.laws import Array

PENALTIES = ("elastic_net", "lasso", "adaptive")
CLINICAL_ONLY = "clinical_only"

_RISING_PREFERENCE = ("lasso", "adaptive", "elastic_net")
_FINAL_TOL = 1e-8
_STEPS = 30
_HOPELESS_Z = 3.0  # The deep end of a path is the costly one: leave once it is clearly worse.
_FEW_GENES = 100  # A path with no more is cheap to follow further.
# The end of the path as a share of its start, and the steps without gain after which it is left.
_FIRST_STAGE = (0.02, 6)
_SECOND_STAGE = (0.001, 8)
# Ridges times the number of people: a prior's precision, which more data should outweigh.
_USUAL_RIDGE, _FIRM_RIDGE = 20.0, 60.0
_RIDGE_RANGE = (0.1, 3000.0)


class Settings(NamedTuple):
    """The user's part in the search. What is None is tuned."""

    penalties: tuple[str, ...]
    l1_ratio: float
    alpha: float | None
    initial_alpha: float | None
    ridge: Ridge | None
    max_features: int | None


class Candidate(NamedTuple):
    """A model, as its fit to each part of the cohort and its loss on each held-out row."""

    name: str
    penalty: GenePenalty
    ridge: Ridge
    fits: list[Fit]
    losses: Array
    initial_alpha: float | None = None
    tried: tuple[tuple[float, float], ...] = ()  # Each alpha on its path, and the loss there.

    @property
    def loss(self) -> float:
        """The mean held-out loss, or NaN without folds."""
        return float(self.losses.mean()) if self.losses.size else np.nan

    @property
    def n_genes(self) -> int:
        """The number of genes in the fit to all the rows."""
        return len(self.fits[-1].genes)


def gain_z(before: Array, after: Array, units: Positions) -> float:
    """Return the fall in held-out loss over its standard error across people, or their groups."""
    if not before.size:
        return np.nan
    gains = np.bincount(units, before - after)[np.unique(units)]
    error = gains.std() / np.sqrt(max(len(gains) - 1, 1))
    return float(gains.mean() / error) if error > 1e-9 * abs(before.mean()) else 0.0


@dataclass(frozen=True)
class Search:
    """The candidates for one cohort. `units` numbers the person or group of each held-out row."""

    cohort: Cohort
    settings: Settings
    units: Positions

    @cached_property
    def clinical_only(self) -> Candidate:
        """The model without genes. Its tuned ridge is where the other candidates start."""
        usual = Ridge(_USUAL_RIDGE / self._n_people, _USUAL_RIDGE / self._n_people)
        start = self._solved(CLINICAL_ONLY, NO_GENES, self.settings.ridge or usual, 1.0)
        return self._tune_ridge(start)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The best model under each penalty."""
        names, ridge = self.settings.penalties, self.clinical_only.ridge
        found = {name: self._candidate(name, ridge) for name in names if name != "elastic_net"}
        if "elastic_net" in names:
            found["elastic_net"] = self._elastic_net(list(found.values()))
        return [found[name] for name in names]

    def choose(self) -> Candidate:
        """Take the least held-out loss, but let no narrow win decide.

        The lasso must beat the shorter adaptive lasso by a standard error. So must either beat the
        elastic net: they vary much more from sample to sample, so on real cohorts, where many genes
        carry a little, their narrow wins are mostly luck. Under a sparse truth they win widely.
        """
        if self.candidates and self.settings.alpha is not None:
            return self.candidates[0]
        bar = self.clinical_only.loss
        useful = {each.name: each for each in self.candidates if each.n_genes and each.loss < bar}
        if not useful:
            return self.clinical_only
        best, *preferred = (useful[name] for name in _RISING_PREFERENCE if name in useful)
        for other in preferred:
            if gain_z(other.losses, best.losses, self.units) < 1:
                best = other
        return best

    def finish(self, chosen: Candidate) -> Candidate:
        """Tune a sparse model's ridge beside its genes, and solve to full accuracy."""
        if chosen.name in ("lasso", "adaptive"):
            chosen = self._tune_ridge(chosen)
        final = self._refit(chosen, chosen.ridge, _FINAL_TOL)
        if self._is_over_cap(final):
            final = final._replace(penalty=self._narrowed(final, self.settings.max_features))
            final = self._refit(final, final.ridge, _FINAL_TOL)
        return final

    def _elastic_net(self, rivals: list[Candidate]) -> Candidate:
        """Tune the elastic net under a firmer clinical ridge, and move that only on evidence.

        Beside many hard-shrunk genes, lightly shrunk clinical terms would keep their own noise and
        all that they share with the genes.
        """
        ridge = self.clinical_only.ridge
        if self._tunes_ridge:
            ridge = Ridge(*(max(part, _FIRM_RIDGE / self._n_people) for part in ridge))
        # Under a cap a second stage follows, which the first one's loss says little about.
        rivals = rivals if self.settings.max_features is None else []
        return self._tune_ridge(self._candidate("elastic_net", ridge, rivals), margin=1.0)

    def _candidate(self, name: str, ridge: Ridge, rivals: Sequence[Candidate] = ()) -> Candidate:
        settings, is_adaptive = self.settings, name == "adaptive"
        first = (
            self._first_stage(name, settings.l1_ratio, ridge, rivals)
            if name == "elastic_net"
            else self._lasso
        )
        if not is_adaptive and settings.initial_alpha is None and not self._is_over_cap(first):
            return first
        if not first.n_genes:
            return first._replace(name=name)
        penalty = self._narrowed(first, settings.max_features, is_adaptive)
        second = self._best(name, penalty, ridge, settings.alpha, _SECOND_STAGE)
        return second._replace(initial_alpha=first.fits[-1].alpha)

    @cached_property
    def _lasso(self) -> Candidate:
        return self._first_stage("lasso", 1.0, self.clinical_only.ridge)

    def _first_stage(
        self, name: str, l1_ratio: float, ridge: Ridge, rivals: Sequence[Candidate] = ()
    ) -> Candidate:
        alpha = self.settings.initial_alpha
        if alpha is None and "adaptive" not in self.settings.penalties:
            alpha = self.settings.alpha
        return self._best(name, GenePenalty(l1_ratio), ridge, alpha, _FIRST_STAGE, rivals)

    def _best(
        self,
        name: str,
        penalty: GenePenalty,
        ridge: Ridge,
        alpha: float | None,
        stage: tuple[float, int],
        rivals: Sequence[Candidate] = (),
    ) -> Candidate:
        """Walk the folds down the path together until the held-out loss stops falling."""
        if alpha is not None:
            return self._solved(name, penalty, ridge, alpha)
        end, patience = stage
        best, waited, tried = None, 0, []
        for found in self._steps(name, penalty, ridge, np.geomspace(1, end, _STEPS)):
            tried.append((found.fits[-1].alpha, found.loss))
            waited += 1
            if best is None or found.loss < best.loss - 1e-9:
                best, waited = found, 0
            elif waited == patience or (
                waited > 1 and gain_z(found.losses, best.losses, self.units) > _HOPELESS_Z
            ):
                break
            if rivals and self._cannot_catch_up(found, [loss for _, loss in tried], rivals):
                break
        return (best or self.clinical_only)._replace(tried=tuple(tried))

    def _cannot_catch_up(
        self, latest: Candidate, losses: list[float], rivals: Sequence[Candidate]
    ) -> bool:
        """Tell whether a path, now large and slowing, would lose even at this pace to its end."""
        if len(losses) < 3 or latest.n_genes <= max(_FEW_GENES, *(2 * r.n_genes for r in rivals)):
            return False
        earlier_gain, gain = -np.diff(losses[-3:])
        hoped = latest.losses - max(gain, 0.0) * (_STEPS - len(losses))
        lead = max(gain_z(hoped, rival.losses, self.units) for rival in rivals)
        return bool(gain <= earlier_gain and lead > _HOPELESS_Z)

    def _steps(
        self, name: str, penalty: GenePenalty, ridge: Ridge, fractions: Array
    ) -> Iterator[Candidate]:
        for fits in self.cohort.trace(penalty, ridge, fractions):
            for step, losses in enumerate(self.cohort.losses(self.cohort.residuals(fits))):
                yield Candidate(name, penalty, ridge, [own[step] for own in fits], losses)

    def _narrowed(
        self, candidate: Candidate, limit: int | None = None, adaptive: bool = False
    ) -> GenePenalty:
        """Confine each part to the genes that it chose itself, or to its `limit` strongest."""
        genes, factors, before = [], [], candidate.penalty
        for k, (part, fit) in enumerate(zip(self.cohort.parts, candidate.fits, strict=True)):
            size = np.abs(fit.coef) * fit.precision * self.cohort.spread(part, fit.genes)
            kept = np.sort(np.argsort(-size, kind="stable")[:limit])
            genes.append(fit.genes[kept])
            if before.genes and before.factors:
                factors.append(before.factors[k][np.searchsorted(before.genes[k], genes[-1])])
            else:
                factors.append(1 / size[kept] if adaptive else np.ones(len(kept)))
        return GenePenalty(before.l1_ratio, genes, factors)

    def _is_over_cap(self, candidate: Candidate) -> bool:
        cap = self.settings.max_features
        return cap is not None and candidate.n_genes > cap

    @property
    def _tunes_ridge(self) -> bool:
        return self.settings.ridge is None and self.units.size > 0

    @cached_property
    def _n_people(self) -> int:
        return int(np.count_nonzero(self.cohort.whole.weights))

    def _tune_ridge(self, candidate: Candidate, margin: float = 0.0) -> Candidate:
        """Move each ridge tenfold, with the genes in hand, while that gains `margin` errors."""
        if not self._tunes_ridge:
            return candidate
        best = candidate._replace(penalty=self._narrowed(candidate))
        for part in ("smooth", "linear"):
            looser = self._walk(best, part, 0.1, margin)
            best = self._walk(best, part, 10.0, margin) if looser is best else looser
        return best._replace(penalty=candidate.penalty)

    def _walk(self, best: Candidate, part: str, factor: float, margin: float) -> Candidate:
        penalty, (least, most) = self.cohort.whole.basis.penalty, _RIDGE_RANGE
        while least < (value := factor * getattr(best.ridge, part)) * self._n_people < most:
            ridge = best.ridge._replace(**{part: value})
            if np.array_equal(penalty(ridge), penalty(best.ridge)):
                break
            trial = self._refit(best, ridge)
            if gain_z(best.losses, trial.losses, self.units) <= margin:
                break
            best = trial
        return best

    def _solved(self, name: str, penalty: GenePenalty, ridge: Ridge, alpha: float) -> Candidate:
        fits = self.cohort.solve(penalty, ridge, [alpha] * len(self.cohort.parts))
        return Candidate(name, penalty, ridge, fits, self._losses(fits))

    def _refit(self, candidate: Candidate, ridge: Ridge, tol: float = TUNING_TOL) -> Candidate:
        """Solve again at the same alphas. If that fails, the earlier solution stands."""
        alphas = [fit.alpha for fit in candidate.fits]
        try:
            fits = self.cohort.solve(candidate.penalty, ridge, alphas, candidate.fits, tol)
        except UnsolvedError:
            return candidate
        return candidate._replace(ridge=ridge, fits=fits, losses=self._losses(fits))

    def _losses(self, fits: list[Fit]) -> Array:
        if not self.units.size:
            return np.empty(0)
        return self.cohort.losses(self.cohort.residuals([[fit] for fit in fits]))[0]
