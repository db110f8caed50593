"""The estimator."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from parsimo.checks import random_generator
from parsimo.data.encoding import tolerate_unseen_levels
from parsimo.data.genotypes import Genotypes
from parsimo.data.names import column_names
from parsimo.data.table import Table
from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.scca.columns import Columns
from parsimo.errors import InputError
from parsimo.models.base import SparseModel, in_order_of
from parsimo.models.scca import features, graphs, notes, tables
from parsimo.models.scca.ancestry import Ancestry
from parsimo.models.scca.diagnosis import Diagnoser, TraitRidge
from parsimo.models.scca.fitting import Factors, Fit, PenaltyRule, Study, fit_pairs, grid_of, tune
from parsimo.models.scca.holdout import Splitter, hold_out
from parsimo.models.scca.pairs import Scores, own_correlations
from parsimo.models.scca.phenotypes import Layout, Phenotypes, as_phenotype_table, as_required
from parsimo.models.scca.settings import (
    DIAGNOSIS_WEIGHTS,
    check_components,
    check_permutations,
    check_settings,
    strength,
)
from parsimo.tuning.folds import Strata, group_codes, restrict_cv

_X_LEVEL, _TRAIT_LEVEL = 0.7, 0.6


def _has_diagnosis(model: MultiTaskSCCA) -> bool:
    return model.diagnosis is not None


class MultiTaskSCCA(TransformerMixin, SparseModel):
    """Sparse scores of variants and of traits that correlate, in each diagnosis.

    Multi-task sparse canonical correlation analysis with a logistic diagnosis term (Du et al.,
    2020). ``X`` holds genotypes or any numeric block, with NaN (in int8, -127) for gaps. ``y`` is
    the table of traits, diagnosis and covariates.

    Parameters
    ----------
    diagnosis : str or int, optional
        The column of ``y`` that groups the people. Without one, this is a plain sparse CCA.
    covariates : list, optional
        Columns of ``y``, numbers or categories, that both sides are adjusted for.
    traits : list, optional
        The columns of ``y`` that are traits; by default all others.
    n_components : int, default=1
        Pairs of scores for each diagnosis. Each is uncorrelated with those before it.
    n_ancestry : int, default=0
        Principal components of ``X`` to add to the covariates.
    alpha, trait_alpha : float or (row, entry, pair), optional
        The penalty's strength on ``X`` and on the traits. By default ``1.4 sqrt(2 ln(p) / m)`` and
        ``1.2 sqrt(2 ln(q) / m)``, for ``m`` people in the mean task.
    group_ratio, pair_ratio : float, default=0.25
        The shares of the strength on the row norm, which favours features that the diagnoses
        share, and on the pairs of the graph. The rest is on single weights.
    feature_graph : "auto", "chain", "complete", None, pairs or adjacency matrix, default="auto"
        The pairs of ``X``. "chain" joins neighbours on a chromosome; "auto" does so if ``X``
        holds values from 0 to 2, and otherwise joins nothing.
    trait_graph : "complete", "chain", None, pairs or adjacency matrix, default="complete"
        The pairs of traits, by name or by position among the traits.
    chromosomes : array of shape (n_features,), optional
        Each column's chromosome. `Genotypes` bring their own.
    pooling : {"within", "ova"}, default="within"
        Each task correlates within its diagnosis, or, as published, over everyone with half the
        weight on its diagnosis.
    diagnosis_weight : float, optional
        The weight of the logistic term: by default 0.25, or 1 with ``pooling="ova"``.
    max_features : int, optional
        The most columns of ``X`` to use, over all diagnoses and components.
    n_permutations : int, default=999
        Of the test on a held-out third. 0 skips the test, and the second fit that it needs.
    cv : int, splitter or list of folds, optional
        If given, the strengths left at None are tuned by cross-validation.
    tol : float, default=1e-5
        The change in a standardised weight, and the violation of optimality, at which to stop.
    n_jobs : int, optional
        Cores for the tuning folds.
    random_state : int or None, default=0
        The seed of the splits and permutations.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        The diagnoses; ``["all"]`` without any.
    x_weights_, y_weights_ : ndarray of shape (p, C) and (q, C)
        Weights in the input's units. Each further component adds C columns.
    trait_names_ : ndarray of shape (q,)
        The traits' names, or their positions in ``y``.
    test_ : DataFrame or None
        For each column of the weights: ``diagnosis``, ``component``, ``n_held_out``,
        ``correlation``, ``p_value``, ``p_adjusted`` (for all the pairs) and ``found``.
    alphas_ : ndarray of shape (2, 3)
        The row, entry and pair strengths used on ``X`` and on the traits.
    tuning_ : DataFrame or None
        The mean held-out correlation for each multiple of the default strengths.
    objectives_ : list of ndarray
        For each component, the objective after every alternation.
    converged_ : bool
        Whether every component passed the optimality check.

    Examples
    --------
    >>> import parsimo as pm
    >>> study = pm.datasets.make_association()
    >>> model = pm.MultiTaskSCCA(diagnosis="diagnosis").fit(study.X, study.y)
    >>> model.test_["found"].tolist()
    [True, True, True]
    """

    _job = "associate"

    def __init__(
        self,
        diagnosis: str | int | None = None,
        covariates: Any = None,
        *,
        traits: Any = None,
        n_components: int = 1,
        n_ancestry: int = 0,
        alpha: Any = None,
        trait_alpha: Any = None,
        group_ratio: float = 0.25,
        pair_ratio: float = 0.25,
        feature_graph: Any = "auto",
        trait_graph: Any = "complete",
        chromosomes: ArrayLike | None = None,
        pooling: str = "within",
        diagnosis_weight: float | None = None,
        max_features: int | None = None,
        n_permutations: int = 999,
        cv: Any = None,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.diagnosis = diagnosis
        self.covariates = covariates
        self.traits = traits
        self.n_components = n_components
        self.n_ancestry = n_ancestry
        self.alpha = alpha
        self.trait_alpha = trait_alpha
        self.group_ratio = group_ratio
        self.pair_ratio = pair_ratio
        self.feature_graph = feature_graph
        self.trait_graph = trait_graph
        self.chromosomes = chromosomes
        self.pooling = pooling
        self.diagnosis_weight = diagnosis_weight
        self.max_features = max_features
        self.n_permutations = n_permutations
        self.cv = cv
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Fit the weights, test them on a held-out third, and learn to predict the diagnosis.

        Parameters
        ----------
        X : Genotypes, array, memory map or table of shape (n_samples, n_features)
        y : table or array
            The traits, diagnosis and covariates.
        groups : array of shape (n_samples,), optional
            Rows with one label, such as a family, stay together in every split.
        """
        check_settings(self.get_params())
        source = self._read_features(X)
        columns, places = features.as_columns(source), features.places_of(source, self.chromosomes)
        table = as_phenotype_table(in_order_of(X, y), len(source))
        self.layout_ = Layout.learn(table, self.diagnosis, self.covariates, self.traits)
        self.classes_ = self.layout_.classes
        self.trait_names_ = self.layout_.labels_of(self.layout_.traits)
        rng = random_generator(self.random_state)
        people = self._add_ancestry(columns, places, self.layout_.read(table), rng)
        self.notes_ += self.layout_.notes(people)
        study = self._study(columns, places, people)
        units = group_codes(in_order_of(X, groups, "groups"), len(source))
        splitter = Splitter(self.layout_, people.labels, units, int(rng.integers(2**32)))

        rows = np.flatnonzero(people.labels >= 0)
        factors, n_folds = self._tune(study, splitter, rows)
        self._record(fit_pairs(study, rows, factors, self.tol), study, places)
        self.test_, use_scores = None, True
        if self.n_permutations:
            self.test_, use_scores = hold_out(
                study, self.pairs_, splitter, n_folds, self.n_permutations, self.n_jobs
            )
        self.diagnoser_ = None
        if len(self.classes_) > 1:
            ridge = TraitRidge.fit(*people.take(rows)[:2])
            scores = study.scores(self.pairs_).take(rows) if use_scores else None
            self.diagnoser_ = Diagnoser.fit(ridge, people.labels[rows], scores)
        self._select(self.pairs_.features)
        return self

    @property
    def x_weights_(self) -> Floats:
        check_is_fitted(self)
        used = tables.by_column(self.pairs_.x.raw_weights)
        weights = np.zeros((self.n_features_in_, used.shape[1]))
        weights[self.pairs_.features] = used
        return weights

    @property
    def y_weights_(self) -> Floats:
        check_is_fitted(self)
        return tables.by_column(self.pairs_.y.raw_weights)

    def transform(self, X: Any, y: Any = None) -> Any:
        """Return everyone's scores in every task, net of the covariates. No diagnosis is needed.

        Returns
        -------
        x_scores, y_scores : ndarray of shape (n_samples, C)
            With columns as in the weights. Without ``y``, only ``x_scores``, computed as if
            everyone had average covariates.
        """
        scores, _ = self._scores(X, y)
        x_scores, y_scores = (side.reshape(len(side), -1) for side in scores)
        return x_scores if y is None else (x_scores, y_scores)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the scores and of the weights."""
        check_is_fitted(self)
        n_components = self.pairs_.x.weights.shape[1]
        return np.array(tables.pair_names(self.classes_, n_components), dtype=object)

    def correlations(self, X: Any, y: Any) -> pd.Series:
        """Return each pair's correlation among the people who have its diagnosis.

        It is 0 where nothing was selected, and NaN for fewer than three people. Only on people
        who were not in the fit is it evidence.
        """
        scores, people = self._scores(X, as_required(y), labelled=True)
        within = own_correlations(scores, people.labels, self._ancestry_of(people))
        return pd.Series(within.ravel(), self.get_feature_names_out(), name="correlation")

    def score(self, X: Any, y: Any) -> float:
        """Return the first component's correlation, averaged over the diagnoses."""
        with tolerate_unseen_levels():
            first = self.correlations(X, y).iloc[: len(self.classes_)]
        if first.isna().all():
            raise InputError(
                "A correlation needs three people with a diagnosis that the model was fitted to. "
                "In cross-validation, shuffle the folds, as with cv=KFold(5, shuffle=True), or "
                "use parsimo.evaluate."
            )
        return float(first.mean())

    @available_if(_has_diagnosis)
    def predict_proba(self, X: Any, y: Any = None) -> Floats:
        """Return the chance of each of ``classes_``, given the traits and covariates in ``y``."""
        if y is None:
            raise InputError(
                "The diagnosis is predicted from the traits and covariates as well as X: call "
                "predict(X, y=traits), on a Pipeline too, or on a search's best_estimator_. "
                "transform(X) gives scores from X alone."
            )
        scores, people = self._scores(X, y)
        if self.diagnoser_ is None:
            return np.ones((len(people.traits), 1))
        return self.diagnoser_.probabilities(people.traits, scores)

    @available_if(_has_diagnosis)
    def predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Return the likeliest diagnosis, given the traits and covariates in ``y``."""
        likeliest = self.predict_proba(X, y).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_features(self, X: Any) -> Genotypes | Table:
        if not isinstance(X, Genotypes):
            return self._read_training(X)
        if not all(X.shape):
            raise InputError(f"X is empty: {X!r}.")
        self._read_training(Table(X, column_names(X.columns)))
        return X

    def _add_ancestry(
        self, X: Columns, places: pd.DataFrame | None, people: Phenotypes, rng: np.random.Generator
    ) -> Phenotypes:
        self.ancestry_ = None
        if not self.n_ancestry:
            return people
        self.ancestry_ = Ancestry.learn(X, places, self.n_ancestry, rng)
        return people.with_covariates(self.ancestry_.project(X.read(self.ancestry_.markers)))

    def _ancestry_of(self, people: Phenotypes) -> Floats:
        # Projection shrinks new people's components, so the training slopes leave some behind.
        return people.covariates[:, self.layout_.covariate_moments.shape[1] :]

    def _study(self, X: Columns, places: pd.DataFrame | None, people: Phenotypes) -> Study:
        self.layout_.check_sizes(people)
        check_components(self.n_components, X.shape[1], people)
        check_permutations(self.n_permutations, len(self.classes_))
        chosen = self.feature_graph
        if isinstance(chosen, str) and chosen == "auto":
            chosen = (
                "chain" if self.chromosomes is not None or graphs.holds_allele_counts(X) else None
            )
        x_graph = graphs.make_graph(chosen, "feature_graph", self._feature_labels(), places)
        y_graph = graphs.make_graph(self.trait_graph, "trait_graph", self.trait_names_)
        shares = self.group_ratio, self.pair_ratio
        weight = self.diagnosis_weight
        weight = DIAGNOSIS_WEIGHTS[self.pooling] if weight is None else float(weight)
        return Study(
            X=X,
            people=people,
            x_rule=PenaltyRule(strength(self.alpha, "alpha"), _X_LEVEL, *shares, x_graph),
            y_rule=PenaltyRule(
                strength(self.trait_alpha, "trait_alpha"), _TRAIT_LEVEL, *shares, y_graph
            ),
            pooling=self.pooling,
            diagnosis_weight=weight if len(self.classes_) > 1 else 0.0,
            n_components=self.n_components,
            max_features=self.max_features,
        )

    def _tune(self, study: Study, splitter: Splitter, rows: Ints) -> tuple[Factors, int]:
        """Return the multiples of the default strengths, and how many folds chose them."""
        self.tuning_ = None
        if self.cv is None or len(grid_of(study)) == 1:
            return (1.0, 1.0), 0
        folds, lowered = splitter.folds(restrict_cv(self.cv, rows, study.X.shape[0]), rows)
        self.notes_ += lowered
        factors, self.tuning_ = tune(study, folds, self.n_jobs)
        return factors, min(max(len(folds), 2), 10)

    def _record(self, fit: Fit, study: Study, places: pd.DataFrame | None) -> None:
        penalties = fit.problem.x_penalty, fit.problem.y_penalty
        self.pairs_ = fit.pairs
        if self.tuning_ is not None:
            factors = self.tuning_["alpha_factor"]
            unit = fit.problem.x_penalty.total / factors[self.tuning_["chosen"]].item()
            self.tuning_.insert(1, "alpha", unit * factors)
        self.alphas_ = np.array([[p.row, p.entry, p.pair] for p in penalties])
        self.objectives_ = [np.array(solution.objectives) for solution in fit.solutions]
        self.converged_ = all(solution.converged for solution in fit.solutions)
        self.class_counts_ = np.bincount(study.people.labels[study.people.labels >= 0])
        self.variants_ = features.describe(places, self._needed(), self._feature_labels())
        self.chromosomes_ = features.chromosome_spans(places)
        self.notes_ += notes.set_aside(fit, self._feature_labels(), self.trait_names_)
        self.notes_ += notes.empty_pairs(fit, self.classes_)
        self._caution(notes.cautions(fit), stacklevel=3)

    def _needed(self) -> Ints:
        """Return the columns of X that scoring reads."""
        used = self.pairs_.features
        return used if self.ancestry_ is None else np.union1d(used, self.ancestry_.markers)

    def _scores(self, X: Any, y: Any, labelled: bool = False) -> tuple[Scores, Phenotypes]:
        used, people = self._read_people(X, y, labelled)
        return self.pairs_.scores(used, people), people

    def _read_people(self, X: Any, y: Any, labelled: bool) -> tuple[np.ndarray, Phenotypes]:
        """Return new people's values of the selected features, and their phenotypes."""
        check_is_fitted(self)
        needed = self._needed()
        if isinstance(X, Genotypes) and hasattr(self, "feature_names_in_"):
            values = X.read_like(self.variants_)
        else:
            table = X.read() if isinstance(X, Genotypes) else X
            values = self._read_new(table, needed, only_needed=True).numbers()
        features.refuse_foreign_gaps(values)
        people = self.layout_.blank(len(values))
        if y is not None:
            people = self.layout_.read(as_phenotype_table(in_order_of(X, y), len(values)), labelled)
        if self.ancestry_ is not None:
            markers = values[:, np.searchsorted(needed, self.ancestry_.markers)]
            people = people.with_covariates(self.ancestry_.project(markers))
        return values[:, np.searchsorted(needed, self.pairs_.features)], people

    def _strata(self, y: Any) -> Strata:
        table = as_phenotype_table(y)
        layout = Layout.learn(table, self.diagnosis, self.covariates, self.traits)
        return layout.strata(layout.read(table).labels)

    def _frozen(self) -> Self:
        frozen = clone(self).set_params(n_permutations=0, cv=None)
        if self.tuning_ is None:
            return frozen
        tuned = zip(
            ("alpha", "trait_alpha"), self.alphas_ * math.sqrt(2), strict=True
        )  # Half of n.
        return frozen.set_params(**{k: tuple(v) for k, v in tuned if getattr(self, k) is None})

    def _facts(self) -> dict[str, str]:
        return tables.facts(self)

    def _selected_table(self) -> pd.DataFrame:
        return tables.feature_table(self)

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        return {"Selected traits": tables.trait_table(self)}
