"""What a fitted model predicts."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from parsimo.data.encoding import fill_gaps, tolerate_unseen_levels
from parsimo.data.names import count, examples
from parsimo.data.outcomes import check_survival
from parsimo.errors import InputError, ParsimoWarning
from parsimo.models.aft.cohort import Positions
from parsimo.models.aft.concordance import harrell_concordance
from parsimo.models.aft.curves import ResidualCurve, to_time
from parsimo.models.aft.effects import ClinicalEffects
from parsimo.models.aft.laws import Array
from parsimo.models.base import SparseModel, in_order_of

# A gene score is flagged this far outside its training range, as a share of that range.
_SCORE_MARGIN = 0.5


class Placement(NamedTuple):
    """Where new people lie: their log-time `location`, and what of theirs is unfamiliar."""

    location: Array
    outside: pd.DataFrame
    n_imputed: NDArray[np.intp]


class SurvivalPredictor(SparseModel):
    """The predictions of `PartlyLinearAFT`, all made from one location and one residual curve."""

    coef_: Array
    intercept_: float
    clinical_: Positions
    effects_: ClinicalEffects
    curve_: ResidualCurve
    gene_means_: Array
    gene_score_range_: Array
    follow_up_: float

    def predict(self, X: Any) -> Array:
        """Predict the median time to the event, in the unit of the training times."""
        return to_time(self._location(X) + self.curve_.median)

    def predict_risk(self, X: Any) -> Array:
        """Predict a risk score, minus the log of the median time: larger means an earlier event."""
        return -(self._location(X) + self.curve_.median)

    def predict_survival(self, X: Any, times: ArrayLike) -> Array:
        """Predict the chance of being free of the event at some times.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        location = self._location(X)
        return self.curve_.survival_at(location, self._checked_times(times, "times"))

    def predict_restricted_mean(self, X: Any, horizon: float) -> Array:
        """Predict the mean time free of the event, counted up to `horizon`."""
        location, horizons = self._location(X), self._checked_times(horizon, "horizon")
        if horizons.size != 1 or horizons[0] == 0:
            raise InputError("horizon must be one positive time.")
        return self.curve_.restricted_mean(location, horizons[0])

    def predict_table(self, X: Any, times: ArrayLike = ()) -> pd.DataFrame:
        """Predict for each person, with flags in place of warnings about their inputs.

        Returns
        -------
        DataFrame
            ``prediction`` (the median time), ``risk``, ``survival_at_T`` for each of `times`;
            ``extrapolated``, true if an input lies outside the training range, and
            ``outside_range``, which names those inputs; ``beyond_follow_up``, true if the median
            lies past the longest follow-up or in the curve's parametric tail; and ``n_imputed``,
            the number of gaps that were filled.
        """
        location, outside, n_imputed = self._place(X)
        log_median = location + self.curve_.median
        table = pd.DataFrame(
            {"prediction": to_time(log_median), "risk": -log_median}, outside.index
        )
        times = self._checked_times(times, "times")
        for time, chances in zip(times, self.curve_.survival_at(location, times).T, strict=True):
            table[survival_column(time)] = chances
        flags, names = outside.to_numpy(), outside.columns.to_numpy()
        table["extrapolated"] = flags.any(axis=1)
        table["outside_range"] = [", ".join(names[row]) for row in flags]
        is_late = log_median > np.log(self.follow_up_)
        table["beyond_follow_up"] = is_late | (self.curve_.median >= self.curve_.observed_until)
        table["n_imputed"] = n_imputed
        return table

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's concordance: 0.5 is chance, and 1 a perfect ranking.

        A level that the training rows lacked counts as a gap, so that cross-validation can finish.
        """
        with tolerate_unseen_levels():
            location = self._place(X).location
        return harrell_concordance(check_survival(in_order_of(X, y), len(location)), -location)

    def _place(self, X: Any) -> Placement:
        check_is_fitted(self)
        used, n_clinical = np.flatnonzero(self.coef_), len(self.clinical_)
        table = self._read_new(X, np.r_[self.clinical_, used], only_needed=True)
        clinical = table.columns(np.arange(n_clinical))
        genes = table.columns(n_clinical + np.arange(len(used))).numbers().astype(np.float64)
        score = fill_gaps(genes, self.gene_means_) @ self.coef_[used]
        basis = self.effects_.basis
        location = self.intercept_ + basis.design(clinical) @ self.effects_.coef + score

        low, high = self.gene_score_range_
        is_far = np.abs(score - (low + high) / 2) > (0.5 + _SCORE_MARGIN) * (high - low)
        outside = pd.DataFrame(
            np.column_stack([basis.outside(clinical), is_far]),
            table.index,
            [*map(str, basis.encoder.labels), "gene score"],
        )
        n_imputed = np.isnan(genes).sum(axis=1) + np.asarray(pd.isna(clinical.data)).sum(axis=1)
        return Placement(location, outside, n_imputed.astype(np.intp))

    def _location(self, X: Any) -> Array:
        location, outside, n_imputed = self._place(X)
        if n_outside := int(outside.any(axis=1).sum()):
            _warn(
                f"The prediction is extrapolated for {count(n_outside, 'person', 'people')}, "
                f"outside the training range of {examples(outside.columns[outside.any()])}. "
                "Effects continue as straight lines there; predict_table flags the rows."
            )
        if n_imputed.any():
            _warn(
                f"Filled {count(int(n_imputed.sum()), 'missing value')} with the training average; "
                "predict_table counts them for each row."
            )
        return location

    def _checked_times(self, times: Any, name: str) -> Array:
        values = np.atleast_1d(times)
        is_numeric = values.ndim == 1 and values.dtype.kind in "iuf"
        if not (is_numeric and np.all((values >= 0) & (values < np.inf))):
            raise InputError(f"{name} must be finite and not negative, in the training unit.")
        if (values > self.follow_up_).any():
            _warn(
                f"The time {values.max():g} is past the longest follow-up ({self.follow_up_:g}), "
                "so survival there is extrapolated."
            )
        return values.astype(np.float64)


def survival_column(time: float) -> str:
    """Name the column of survival chances at a time."""
    return f"survival_at_{time:.10g}"


def _warn(message: str) -> None:
    warnings.warn(message, ParsimoWarning, stacklevel=4)
