"""The partly linear accelerated failure time estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from parsimo.data.encoding import Encoder
from parsimo.data.kaplan_meier import kaplan_meier_weights
from parsimo.data.names import count, quote, suggest
from parsimo.data.outcomes import check_survival
from parsimo.data.table import Table
from parsimo.errors import InputError
from parsimo.models.aft import cautions, describe
from parsimo.models.aft.cohort import Cohort, Positions
from parsimo.models.aft.curves import ResidualCurve
from parsimo.models.aft.effects import ClinicalEffects, diagnose_terms
from parsimo.models.aft.laws import fit_scale
from parsimo.models.aft.prediction import SurvivalPredictor
from parsimo.models.aft.search import CLINICAL_ONLY, Candidate, Search, gain_z
from parsimo.models.aft.settings import read_roles, read_settings
from parsimo.models.base import in_order_of
from parsimo.tuning.folds import Strata, group_codes
from parsimo.tuning.isolation import inside_task

_LONG_LIST = 30


class PartlyLinearAFT(SurvivalPredictor):
    """Select genes for right-censored survival, beside smooth effects of clinical covariates.

    The model is ``log T = intercept + genes @ coef + g(clinical) + scale * error`` (Ma and Du,
    2012). Every column of ``X`` that is not clinical counts as a gene.

    Parameters
    ----------
    clinical : list of str or int, optional
        The clinical columns, which always stay in the model. Numbers act through natural cubic
        splines; text and categoricals through their levels.
    loss : {"loglogistic", "lognormal", "weibull", "stute"}
        A likelihood, or the published least squares with Kaplan-Meier weights.
    penalty : {"auto", "elastic_net", "lasso", "adaptive"}
        The penalty on the genes. "auto" chooses by cross-validation; it is the lasso if `alpha` is
        given, and otherwise the adaptive lasso for "stute".
    alpha : float, optional
        The penalty's strength. Tuned if None.
    l1_ratio : float
        The elastic net's share of lasso.
    initial_alpha : float, optional
        The strength in a first stage, to whose genes the second is confined. The adaptive lasso
        always has one, and tunes this if None.
    max_features : int, optional
        The most genes to use. With 0 the model is clinical only.
    categorical, linear, unshrunk : list of str or int, optional
        Clinical columns that are categories although coded as numbers; that act through a straight
        line; and that take no penalty, as a treatment should.
    interactions : list, optional
        Pairs of clinical columns, as ``"age:stage"`` or ``("age", "stage")``.
    n_knots : int
        The knots of each spline, at quantiles from the least value to the largest.
    clinical_ridge : float or pair of float, optional
        The ridge on the clinical terms, or on their (linear, curved) parts. If None it is tuned,
        or 0 for "stute".
    cv : int, splitter, list of folds or None
        The folds that tune the model and give the residuals behind its survival curves. With None
        nothing is tuned, and the curves are parametric.
    n_jobs : int, optional
        Cores for the tuning folds, on a table of over 200,000 cells.
    random_state : int
        The seed of the folds.

    Attributes
    ----------
    selected_ : ndarray
        The genes in use.
    coef_ : ndarray of shape (n_features_in_,)
        The effect on log time of one unit of each gene; 0 at the clinical columns.
    intercept_, scale_ : float
        The model's intercept, and the scale of its error.
    penalty_ : str
        The chosen penalty, or "clinical_only".
    alpha_, initial_alpha_, clinical_ridge_
        The strengths in use.
    candidates_, tuning_ : DataFrame
        The cross-validated loss of the best model under each penalty, and of every one tried.
    gene_z_ : float
        The genes' gain in that loss over the clinical model, in standard errors.
    genes_supported_ : bool
        Whether `gene_z_` is at least 2. If not, the selected genes are exploratory.
    terms_ : DataFrame
        What dropping each clinical term would lose: its Kullback-Leibler ratio, and the rise in
        cross-validated loss with its z.
    weight_mass_, effective_size_ : float
        The sum of the Kaplan-Meier weights, and the number of equal weights that they are worth.
    landmark_times_ : ndarray
        The quartiles of the event times, rounded: where ``parsimo predict`` gives survival.
    n_samples_, n_events_ : int
        The people and events seen in ``fit``.

    Examples
    --------
    >>> import parsimo as pm
    >>> cohort = pm.datasets.make_survival()
    >>> model = pm.PartlyLinearAFT(clinical=cohort.clinical).fit(cohort.X, cohort.y)
    >>> model.predict_survival(cohort.X[:3], times=[1, 5]).shape
    (3, 2)
    """

    _job = "survival"

    def __init__(
        self,
        clinical: Any = None,
        *,
        loss: str = "loglogistic",
        penalty: str = "auto",
        alpha: float | None = None,
        l1_ratio: float = 0.1,
        initial_alpha: float | None = None,
        max_features: int | None = None,
        categorical: Any = None,
        linear: Any = None,
        unshrunk: Any = None,
        interactions: Any = None,
        n_knots: int = 5,
        clinical_ridge: float | tuple[float, float] | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.clinical = clinical
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.initial_alpha = initial_alpha
        self.max_features = max_features
        self.categorical = categorical
        self.linear = linear
        self.unshrunk = unshrunk
        self.interactions = interactions
        self.n_knots = n_knots
        self.clinical_ridge = clinical_ridge
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Clinical columns and genes. Gaps are filled inside each fold.
        y : structured array
            From `parsimo.survival`, or scikit-survival's.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay together in every fold.
        """
        table = self._read_training(X)
        y = check_survival(in_order_of(X, y), len(table))
        groups = in_order_of(X, groups, "groups")
        cautions.check_events(y)
        self.clinical_, roles = read_roles(self, table)
        positions = np.delete(np.arange(table.shape[1]), self.clinical_)
        settings = read_settings(self, len(positions))
        positions = positions if settings.penalties else positions[:0]
        clinical, genes = table.columns(self.clinical_), table.columns(positions)
        matrix = cautions.gene_matrix(genes)

        folds: Any = [] if self.cv is None else self._make_folds(len(y), self._strata(y), groups)
        cohort = Cohort.prepare(matrix, clinical, y, folds, roles, self.loss, self.n_jobs)
        cautions.check_free_columns(cohort, settings.ridge)
        search = Search(cohort, settings, group_codes(groups, len(y))[cohort.held_out])
        chosen = search.choose()
        final = search.finish(chosen)

        self._keep_counts(y)
        self._keep_search(search, chosen, final)
        self._keep_genes(cohort, final, positions)
        self._keep_curve(cohort, final)
        self.effects_ = ClinicalEffects.of(cohort, final, clinical, independent=groups is None)
        self.terms_ = diagnose_terms(cohort, final, search.units)
        self._take_notes(cohort, clinical, Table(matrix, genes.labels))
        self._select(np.flatnonzero(self.coef_))
        return self

    def clinical_effect(self, term: Any) -> pd.DataFrame:
        """Tabulate a clinical term's effect, as a time ratio against the average person.

        Parameters
        ----------
        term : str or int
            A name in ``terms_``: a clinical column, or an interaction such as ``"age:stage"``.

        Returns
        -------
        DataFrame
            The term's inputs over their training range, ``time_ratio``, and the pointwise 95%
            limits ``lower`` and ``upper``. These do not allow for the selection of genes, and are
            NaN for "stute", for grouped rows, and for a term that is shrunk by over a third.
        """
        check_is_fitted(self)
        names = self.terms_["term"].tolist()
        if str(term) not in names:
            raise InputError(f"There is no clinical term {quote(term)}. {suggest(term, names)}")
        basis = self.effects_.basis
        return self.effects_.curve(next(t for t in basis.terms if basis.name(t) == str(term)))

    def _keep_counts(self, y: np.ndarray) -> None:
        self.n_samples_, self.n_events_ = len(y), int(y["event"].sum())
        self.follow_up_ = float(y["time"].max())
        quartiles = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
        rounded = np.unique([float(f"{time:.1g}") for time in quartiles])
        self.landmark_times_ = rounded[rounded <= self.follow_up_]
        weights = kaplan_meier_weights(y["time"], y["event"])
        self.weight_mass_ = float(weights.sum())
        self.effective_size_ = float(weights.sum() ** 2 / (weights @ weights))

    def _keep_search(self, search: Search, chosen: Candidate, final: Candidate) -> None:
        self.candidates_ = describe.candidate_table(search)
        self.tuning_ = describe.tuning_table(search, chosen)
        self.penalty_ = final.name
        self.alpha_ = None if final.name == CLINICAL_ONLY else final.fits[-1].alpha
        self.initial_alpha_ = final.initial_alpha
        self.clinical_ridge_ = tuple(final.ridge)
        self.gene_z_ = gain_z(search.clinical_only.losses, chosen.losses, search.units)
        self.genes_supported_ = bool(final.n_genes and self.gene_z_ >= cautions.CONVINCING_Z)

    def _keep_genes(self, cohort: Cohort, final: Candidate, positions: Positions) -> None:
        fit = final.fits[-1]
        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[positions[fit.genes]] = fit.coef
        self.intercept_ = fit.intercept
        cells = cohort.values(cohort.whole, np.arange(self.n_samples_), fit.genes)
        self.gene_means_, self.gene_scales_ = cells.mean(axis=0), cells.std(axis=0)
        self.gene_score_range_ = np.quantile(cells @ fit.coef, [0, 1])

    def _keep_curve(self, cohort: Cohort, final: Candidate) -> None:
        fit, rows = final.fits[-1], cohort.held_out
        if rows.size:
            residuals = cohort.residuals([[each] for each in final.fits])
        else:
            rows = np.flatnonzero(cohort.followed)
            residuals = cohort.log_time[rows] - cohort.locations(cohort.whole, rows, [fit])
        scale = float(fit_scale(cohort.law, residuals, cohort.event[rows])[0][0])
        self.scale_ = scale if self.loss == "stute" else 1 / fit.precision
        if self.cv is None:
            self.curve_ = ResidualCurve.parametric(cohort.law, self.scale_)
        else:
            self.curve_ = ResidualCurve.estimate(
                residuals[0], cohort.event[rows], cohort.law, scale
            )

    def _take_notes(self, cohort: Cohort, clinical: Table, genes: Table) -> None:
        self.notes_ += cohort.whole.basis.encoder.notes() + Encoder.fit(genes).notes()
        if n_unfollowed := int(np.sum(~cohort.followed)):
            people = count(n_unfollowed, "person", "people")
            self.notes_.append(f"Set aside {people} censored at time zero, which says nothing.")
        if self.curve_.median >= self.curve_.observed_until:
            self.notes_.append(
                "Follow-up is too short to see a median: predicted medians are extrapolated by the "
                "error law. Prefer survival chances within the follow-up."
            )
        serious = cautions.eventless_levels(cohort, clinical)
        n_selected = len(self.gene_means_)
        unproven = cautions.unproven_genes(n_selected, self.gene_z_, len(self.terms_) > 0)
        # Raised from a resample, this would read as a verdict on the user's own model.
        (self.notes_ if inside_task() else serious).extend(unproven)
        if self.penalty == "auto" and self.max_features is None and n_selected > _LONG_LIST:
            self.notes_.append(
                "Many small effects predicted best. For a shorter list, set max_features "
                "(--max-features) or the adaptive penalty (--penalty adaptive)."
            )
        if self.loss == "stute":
            mass, size = self.weight_mass_, self.effective_size_
            serious += cautions.unreliable_weights(mass, size, self.n_events_)
        self._caution(serious, stacklevel=3)

    def _facts(self) -> dict[str, str]:
        return describe.facts(self)

    def _selected_table(self) -> pd.DataFrame:
        return describe.gene_table(self)

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        return {
            describe.RATIOS_TITLE: self.effects_.contrasts(),
            describe.TERMS_TITLE: self.terms_.dropna(axis=1, how="all"),
        }

    def _strata(self, y: Any) -> Strata:
        return Strata.of_events(check_survival(y)["event"])

    def _frozen(self) -> Self:
        found = self.candidates_.set_index("penalty")
        frozen = clone(self).set_params(clinical_ridge=self.clinical_ridge_, cv=None)
        if len(found) == 1:
            return frozen
        # Where no gene was chosen, resamples still get the chance to choose some.
        name = found.index[1] if self.penalty_ == CLINICAL_ONLY else self.penalty_
        alpha, first = found.loc[name, ["alpha", "initial_alpha"]]
        first = None if np.isnan(first) else float(first)
        if name == "adaptive" and first is None:  # Its first stage was empty.
            name = "lasso"
        return frozen.set_params(penalty=name, alpha=float(alpha), initial_alpha=first)
