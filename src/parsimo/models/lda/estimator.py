"""The estimator: it checks its input, runs the search and keeps the result."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parsimo.checks import check_same_rows
from parsimo.data.blocks import resolve_blocks, resolve_groups
from parsimo.data.encoding import tolerate_unseen_levels
from parsimo.data.names import examples, is_among
from parsimo.data.table import Table, as_table
from parsimo.errors import InputError, ParsimoWarning
from parsimo.models.base import SparseModel, in_order_of
from parsimo.models.lda import describe, inputs, training
from parsimo.models.lda.calibration import Calibration, separation_error
from parsimo.models.lda.moments import Cohort
from parsimo.models.lda.published import Published
from parsimo.models.lda.rule import Rule, evidence_by_block
from parsimo.models.lda.search import Choice, Method, Search
from parsimo.models.lda.shrunk import Shrunk
from parsimo.tuning.folds import Folds, Strata


class IntegrativeLDA(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, SparseModel
):
    """Sparse linear discriminant analysis across blocks of measurements (Li and Li, 2018).

    On columns scaled by their within-class standard deviation, it minimises::

        b'((1 - shrinkage) S + shrinkage I)b / 2 - d'b
            + alpha * sum over groups ((1 - group_ratio) |b_g|_1 + group_ratio w_g |b_g|_2)

    where ``S`` is the within-class covariance and ``d`` the difference between the class centres.
    Whatever is left at None is tuned by cross-validation, which also calibrates the probabilities.
    Outliers, gaps and missing blocks are allowed, in training and at prediction.

    Parameters
    ----------
    blocks : array of shape (n_features,) or dict, optional
        Each column's block. By default, the ``block`` of a name ``block__feature``.
    groups : array of shape (n_features,) or dict, optional
        Columns that tend to be selected together, such as one gene's. By default, those with the
        same ``feature`` in different blocks.
    alpha : float, optional
        The strength of the penalty.
    group_ratio : float, optional
        The penalty's share on the groups' norms: 0 is the lasso, and 1 the group lasso.
    shrinkage : float, optional
        How far the covariance is shrunk: 1 ignores all correlation.
    max_features : int, optional
        The most input columns that the model may use.
    priors : dict, array of shape (n_classes,) or "equal", optional
        How common the classes are where the model will be used. By default, as in training.
    method : {"shrunk", "published"}
        The published form takes two classes, neither scales nor shrinks, weighs all groups alike,
        tunes by the number of errors, and by default has equal priors.
    robust : bool, optional
        Clip outlying cells and weigh down noisy rows. By default this is tuned where there are
        over twice as many rows as columns, and is otherwise True; for the published form, False.
    missing : {"all", "complete"}
        Train on all the observed cells, or only on the rows that have no gap.
    reserves : bool
        Also fit rules for samples that lack blocks. Without them, the main rule is adapted.
    cv : int, splitter or list of (train, test)
    n_jobs : int, optional
        Cores for the tuning folds.
    random_state : int, Generator or None
        The seed of the folds.

    Attributes
    ----------
    classes_, class_counts_, priors_ : ndarray of shape (n_classes,)
    selected_ : ndarray
        The input columns that classify a complete sample.
    coef_ : ndarray of shape (1, n_terms) for two classes, else (n_classes, n_terms)
        Log-odds per input unit. The terms are the input columns, except that a category of three
        or more levels has several; ``terms_`` names them.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    directions_ : ndarray of shape (n_classes - 1, n_terms)
        The minimiser of the objective, per input unit and before calibration.
    alpha_, group_ratio_, shrinkage_ : float
    robust_ : bool
    blocks_ : ndarray of shape (n_features,)
        Each input column's block.
    block_shares_, block_patterns_ : DataFrame
        Each block's share of the separation, and the samples counted by the blocks they have.
    tuning_, path_ : DataFrame
        Each candidate's held-out separation, and the weights along the chosen path.
    rules_ : list
        The main rule, and then the reserves.
    notes_ : list of str

    Examples
    --------
    >>> from parsimo.datasets import make_classes
    >>> cohort = make_classes(n_samples=100, random_state=0)
    >>> model = IntegrativeLDA(max_features=15).fit(cohort.X, cohort.y)
    >>> model.predict_proba(cohort.X).shape
    (100, 2)
    """

    _job = "classify"

    def __init__(
        self,
        blocks: Any = None,
        groups: Any = None,
        *,
        alpha: float | None = None,
        group_ratio: float | None = None,
        shrinkage: float | None = None,
        max_features: int | None = None,
        priors: Any = None,
        method: str = "shrunk",
        robust: bool | None = None,
        missing: str = "all",
        reserves: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.blocks = blocks
        self.groups = groups
        self.alpha = alpha
        self.group_ratio = group_ratio
        self.shrinkage = shrinkage
        self.max_features = max_features
        self.priors = priors
        self.method = method
        self.robust = robust
        self.missing = missing
        self.reserves = reserves
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Tune and fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            NaN marks a gap or a missing block.
        y : array of shape (n_samples,)
            The class labels.
        groups : array of shape (n_samples,), optional
            Rows with one label, such as a family or a batch, stay together in every fold.
        """
        table = self._read_training(X)
        labels = inputs.checked_labels(in_order_of(X, y, "y"))
        check_same_rows(len(table), len(labels))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        inputs.check_settings(self, len(self.classes_))
        blocks, block_names = resolve_blocks(table.names, table.shape[1], self.blocks)
        self.blocks_ = np.array(block_names, dtype=object)[blocks]
        self.encoder_ = inputs.category_encoder(table)
        values = inputs.as_numbers(table, self.encoder_)
        robust = self.method == "shrunk" if self.robust is None else bool(self.robust)
        cohort = Cohort(values, codes, blocks[self._sources], robust)
        rows, present, notes = training.usable_rows(
            cohort, self.classes_, block_names, complete_only=self.missing == "complete"
        )
        groups = in_order_of(X, groups, "groups")
        folds = training.folds_of_rows(self.cv, labels, rows, groups, self.random_state)
        self.notes_ += [*notes, *folds.notes]
        self.class_counts_ = np.bincount(codes[rows])
        priors = "equal" if self.method == "published" and self.priors is None else self.priors
        self.priors_ = inputs.checked_priors(priors, self.classes_, self.class_counts_)

        feature_groups = resolve_groups(table.names, table.shape[1], self.groups)[self._sources]
        self._tune(self._search(cohort, rows, folds), rows, feature_groups)
        self.block_shares_ = describe.block_table(
            self.rules_[0], block_names, blocks, self._sources, present
        )
        self.block_patterns_ = describe.pattern_table(block_names, present)
        self._select(np.unique(self._sources[self.rules_[0].columns]))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's most probable class."""
        best = self._log_odds(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, with a column for each of ``classes_``."""
        return special.softmax(self._log_odds(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the probabilities."""
        return special.log_softmax(self._log_odds(X), axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second class or, with more classes, a score for each.

        This is ``X @ coef_.T + intercept_``, unless a sample has gaps or far outliers.
        """
        scores = self._log_odds(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def transform(self, X: Any) -> np.ndarray:
        """Return the discriminant scores, of shape (n_samples, n_classes - 1)."""
        return self._evidence(X)[0].sum(axis=1) @ describe.score_axes(self.rules_[0])

    def block_contributions(self, X: Any) -> pd.DataFrame:
        """Split each sample's log-odds, less those of the priors, among the blocks.

        With two classes these are the log-odds of the second. With more, they are those of the
        predicted class against the runner-up.
        """
        evidence, index = self._evidence(X)
        order = np.argsort(-evidence.sum(axis=1) - np.log(self.priors_), axis=1, kind="stable")
        first, second = (1, 0) if len(self.classes_) == 2 else order.T[:2]
        rows = np.arange(len(evidence))
        contributions = evidence[rows, :, first] - evidence[rows, :, second]
        return pd.DataFrame(contributions, index, self.block_shares_["block"].tolist())

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. A level that training lacked counts as a gap."""
        with tolerate_unseen_levels():
            return super().score(X, in_order_of(X, y, "y"), sample_weight)

    @property
    def terms_(self) -> np.ndarray:
        """The name, or position, of each column of ``coef_``."""
        if self.encoder_ is not None:
            return self.encoder_.design_names
        return self._feature_labels()

    @property
    def _sources(self) -> np.ndarray:
        return np.arange(self.n_features_in_) if self.encoder_ is None else self.encoder_.sources

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_) - 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.method != "published"
        return tags

    def _search(self, cohort: Cohort, rows: np.ndarray, folds: Folds) -> Search:
        method: Method = Published() if self.method == "published" else Shrunk()
        columns = np.arange(cohort.X.shape[1])
        moments = method.moments(cohort, rows, columns)
        labels, unusable = self.classes_[cohort.codes[rows]], np.delete(columns, moments.columns)
        self.notes_ += training.unusable_notes(cohort.X, rows, labels, unusable, self.terms_)
        if not len(moments.columns):
            raise InputError(f"No column can tell the classes apart. {' '.join(self.notes_)}")
        return Search(cohort, method, folds, moments, self.n_jobs)

    def _tune(self, search: Search, rows: np.ndarray, groups: np.ndarray) -> None:
        plan = search.plan(self, groups)
        choice = search.run(plan)
        if search.cohort.robust and self.robust is None and search.moments.is_tall:
            # Clipping bends the correlations, which matters where there are rows to learn them.
            plain, narrower = search.without_robustness(rows), plan.grouped_as(choice.setting)
            if (rival := plain.run(narrower)).log_loss < choice.log_loss:
                search, plan, choice = plain, narrower, rival
        with_reserves = self.reserves and self.method == "shrunk"
        self.rules_ = [choice.rule, *(search.reserves(plan, choice) if with_reserves else [])]
        self.robust_ = search.cohort.robust
        self.tuning_ = search.tuning_table(plan, choice)
        self._keep(choice, search)

    def _keep(self, choice: Choice, search: Search) -> None:
        """Store the chosen model in the input's units."""
        rule, trace, moments = choice.rule, choice.trace, search.moments
        self.shrinkage_, self.group_ratio_ = choice.setting
        self.alpha_ = float(trace.alphas[choice.step]) if self.alpha is None else float(self.alpha)
        self.path_ = describe.path_table(trace, moments, self.terms_)
        n_classes, n_terms = len(self.classes_), len(self._sources)
        self.directions_ = np.zeros((n_classes - 1, n_terms))
        directions = trace.directions[choice.step].T / moments.scale[trace.support]
        self.directions_[:, moments.columns[trace.support]] = directions
        coefs, (used, intercepts) = np.zeros((n_classes, n_terms)), rule.linear_form()
        coefs[:, rule.columns] = used.T
        intercepts = intercepts + np.log(self.priors_)
        self.coef_ = np.diff(coefs, axis=0) if n_classes == 2 else coefs
        self.intercept_ = np.diff(intercepts) if n_classes == 2 else intercepts
        if not len(rule.columns):
            self.notes_.append("Nothing was selected, so every sample gets the priors.")
        elif rule.separation < 3 * separation_error(0, self.class_counts_):
            self.notes_.append(
                "In cross-validation the classes lay no further apart than chance could put them, "
                "so the selected features may all be noise."
            )

    def _log_odds(self, X: Any) -> np.ndarray:
        return self._evidence(X)[0].sum(axis=1) + np.log(self.priors_)

    def _evidence(self, X: Any) -> tuple[np.ndarray, pd.Index | None]:
        """Return what each block says for each class, (n, n_blocks, n_classes), and X's index."""
        check_is_fitted(self)
        table = as_table(X, min_columns=0)
        columns = np.unique(np.concatenate([rule.columns for rule in self.rules_]))
        values = self._values(table, columns)
        names = pd.Index(self.block_shares_["block"])
        blocks = names.get_indexer(self.blocks_[self._sources[columns]])
        return evidence_by_block(self.rules_, values, columns, blocks, len(names)), table.index

    def _values(self, table: Table, columns: np.ndarray) -> np.ndarray:
        """Read some terms of new data. Whole blocks and reserves' columns may be absent."""
        names, sources = getattr(self, "feature_names_in_", None), self._sources
        wanted = np.unique(sources[columns])
        needed = np.unique(sources[self.rules_[0].columns])
        if names is not None and table.names is not None:
            given = is_among(names, table.names)
            lost = ~is_among(self.blocks_[needed], self.blocks_[given])
            if lost.any() and given[wanted].any():
                absent = np.unique(self.blocks_[needed[lost]])
                warnings.warn(
                    f"The new data have no column of {examples(absent)}, so the samples were "
                    "classified by their other blocks.",
                    ParsimoWarning,
                    stacklevel=5,
                )
                needed = needed[~lost]
        used = self._read_new(table, needed).columns(wanted)
        encoder = self.encoder_ and self.encoder_.subset(wanted)
        terms = np.flatnonzero(np.isin(sources, wanted))
        return inputs.as_numbers(used, encoder)[:, np.searchsorted(terms, columns)].astype(float)

    def _facts(self) -> dict[str, str]:
        def listed(labels: Any, values: Any, form: str) -> str:
            return ", ".join(f"{a} ({b:{form}})" for a, b in zip(labels, values, strict=True))

        patterns = self.block_patterns_
        return {
            "Samples": f"{self.class_counts_.sum():,}",
            "Classes": listed(self.classes_, self.class_counts_, ","),
            "Priors": listed(self.classes_, self.priors_, ".3g"),
            "Blocks measured": listed(patterns["blocks"], patterns["n_samples"], ","),
            "Settings": f"alpha {self.alpha_:.3g}, group_ratio {self.group_ratio_:g}, "
            f"shrinkage {self.shrinkage_:g}",
        }

    def _selected_table(self) -> pd.DataFrame:
        rule = self.rules_[0]
        sources = self._sources[rule.columns]
        names = self._feature_labels()
        table = describe.feature_table(
            rule, rule.columns, self.blocks_[sources], self.classes_, self.coef_[:, rule.columns]
        )
        terms = table["feature"].to_numpy()
        table["feature"] = names[self._sources[terms]]
        if self.encoder_ is not None:
            table.insert(1, "term", self.terms_[terms])
        return table

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        return {"Blocks": self.block_shares_} if len(self.block_shares_) > 1 else {}

    def _strata(self, y: Any) -> Strata:
        return Strata.of_classes(np.ravel(y))

    def _frozen(self) -> Any:
        settings = clone(self).get_params(deep=False)
        settings |= {"group_ratio": self.group_ratio_, "robust": self.robust_, "cv": 5}
        if self.method == "published":  # Its alpha may have no minimum on fewer rows.
            return IntegrativeLDA(**settings)
        return _Selector(**settings | {"alpha": self.alpha_, "shrinkage": self.shrinkage_})


class _Selector(IntegrativeLDA):
    """Selects features at given settings. It skips the folds, so it is not calibrated."""

    def _tune(self, search: Search, rows: np.ndarray, groups: np.ndarray) -> None:
        (trace,) = search.method.solve(search.moments, search.plan(self, groups), final=True)
        unit = Calibration(1.0, np.zeros(len(self.classes_)))
        moments = search.moments.take(trace.support)
        self.rules_ = [Rule.of(moments, trace.directions[-1], 1.0, unit, separation=np.nan)]
