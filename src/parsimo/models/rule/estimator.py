"""The estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parsimo.checks import random_generator
from parsimo.data.encoding import tolerate_unseen_levels
from parsimo.data.outcomes import check_trial
from parsimo.errors import InputError
from parsimo.models.base import SparseModel, in_order_of
from parsimo.models.rule import checks, description, effects
from parsimo.models.rule.bootstrap import bootstrap_effects
from parsimo.models.rule.decision import Decision
from parsimo.models.rule.design import Design
from parsimo.models.rule.heterogeneity import heterogeneity_pvalue
from parsimo.models.rule.learning import Learnt, Recipe, held_out_recommendations, learn
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.overlap import Overlap
from parsimo.models.rule.scores import Helpers
from parsimo.models.rule.study import Study
from parsimo.models.rule.terms import Terms
from parsimo.models.rule.value import value_of
from parsimo.models.rule.wording import feature_table, rule_in_words, rule_table
from parsimo.tuning.folds import Folds, Strata
from parsimo.tuning.isolation import isolated


class TreatmentRule(SparseModel):
    """Learn a short rule for which treatment to give to whom, if the data show a need for one.

    Each person gets a cross-fitted, doubly robust score for each arm, and the differences between
    the scores are regressed on the covariates under a sparse penalty. Unless a test finds that the
    effect varies, everyone is recommended the arm that is best on average.

    Parameters
    ----------
    higher_is_better : bool, default=True
        The good direction of the outcome. For a time to an event, True means later is better.
    costs : mapping of arm to float, optional
        What each arm costs, in the outcome's units. An arm that is not named costs nothing.
    horizon : float, optional
        For a time to an event, where the restricted mean ends. By default, the 75th percentile of
        the observed times.
    ordinal : list or mapping, optional
        Columns whose neighbouring levels may fuse, beside ordered categoricals. A mapping gives
        each column's levels in order.
    categorical : list, optional
        Columns that are kept or dropped whole, beside text and unordered categoricals.
    interactions : list of pairs of columns, or "all", optional
        Product terms that the rule may use.
    outcome_model, propensity_model : scikit-learn estimators, optional
        Replace the built-in ridge models. They see the encoded, scaled terms with gaps filled. The
        outcome model is fitted to each arm apart; the propensity model needs ``predict_proba``.
    method : {"doubly_robust", "published"}, default="doubly_robust"
        ``"published"`` is ROWSi for two arms: outcome-weighted logistic loss, and intervals by the
        m-out-of-n bootstrap. It gives its rule whatever the test says.
    alpha : float, optional
        The penalty's strength. By default it is tuned by cross-validation.
    max_features : int, optional
        The most input columns that the rule may use.
    significance : float, default=0.05
        The level of the heterogeneity test.
    intervals : bool, default=True
        Whether to estimate the effects within subgroups, which takes most of the time.
    bootstrap_exponent : float, default=0.8
        The published method resamples ``n ** bootstrap_exponent`` people.
    n_bootstrap : int, default=200
        How often it does so.
    cv : int, splitter or list of folds, default=5
        The folds for cross-fitting and tuning. They must hold out each row once.
    n_jobs : int, optional
        Cores for the intervals.
    random_state : int, default=0
        The seed of the folds, the test and the bootstrap.

    Attributes
    ----------
    rule_, exploratory_rule_ : str
        The rule that `predict` follows, and the one that was learnt whatever the test says.
    heterogeneity_pvalue_ : float
        For the hypothesis that no term changes the difference between any two arms.
    subgroup_found_ : bool
        Whether the test passed and the rule gives different arms to different people.
    subgroups_confirmed_ : bool
        Whether, in addition, the intervals show each arm to be worse than another somewhere.
    effects_ : DataFrame
        The outcome under ``arm`` less that under ``versus``, net of costs, with 95% limits that
        allow for the search. ``kind`` is ``"overall"``, ``"subgroup"`` (among those recommended
        ``arm``) or ``"gain"`` (the rule against ``versus`` for everyone). The last two describe
        the exploratory rule.
    subgroup_outcomes_ : DataFrame
        The mean outcome under each arm, among those recommended each arm.
    arms_ : ndarray
        The arms' labels, sorted.
    arm_counts_ : DataFrame
        How many people received each arm, and how many are recommended it.
    overlap_ : Overlap
        The effective sample size, the share clipped and a histogram of the propensities.
    decision_, exploratory_decision_ : Decision
        The two rules as numbers. `rule_table` lists their coefficients.
    outcome_kind_ : str
        ``"continuous"``, ``"binary"`` or ``"time to event"``.
    alpha_, horizon_ : float
        As used. The horizon is None unless the outcome is a time to an event.
    selected_ : ndarray
        The input columns that ``rule_`` uses.

    References
    ----------
    Xu, Yu, Zhao, Li, Wang and Shao (2015). Regularized outcome weighted subgroup identification
    for differential treatment effects. Biometrics 71, 645.

    Examples
    --------
    >>> import parsimo as pm
    >>> study = pm.datasets.make_trial(500)
    >>> pm.TreatmentRule().fit(study.X, study.y).subgroup_found_
    True
    """

    _job = "subgroups"

    def __init__(
        self,
        higher_is_better: bool = True,
        *,
        costs: Mapping[Any, float] | None = None,
        horizon: float | None = None,
        ordinal: Any = None,
        categorical: Any = None,
        interactions: Any = None,
        outcome_model: Any = None,
        propensity_model: Any = None,
        method: str = "doubly_robust",
        alpha: float | None = None,
        max_features: int | None = None,
        significance: float = 0.05,
        intervals: bool = True,
        bootstrap_exponent: float = 0.8,
        n_bootstrap: int = 200,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.higher_is_better = higher_is_better
        self.costs = costs
        self.horizon = horizon
        self.ordinal = ordinal
        self.categorical = categorical
        self.interactions = interactions
        self.outcome_model = outcome_model
        self.propensity_model = propensity_model
        self.method = method
        self.alpha = alpha
        self.max_features = max_features
        self.significance = significance
        self.intervals = intervals
        self.bootstrap_exponent = bootstrap_exponent
        self.n_bootstrap = n_bootstrap
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Learn the rule, test it and estimate its effects.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Covariates that were known before the treatment was given. Gaps are allowed.
        y : ndarray of shape (n_samples,)
            From `parsimo.trial`.
        groups : array-like of shape (n_samples,), optional
            Clusters or matched sets. They stay within one fold, and the test and the intervals
            count each as one unit.
        """
        checks.check_settings(self.get_params(deep=False))
        table = self._read_training(X)
        if y is None:
            raise InputError(
                "TreatmentRule requires y to be passed, but the target y is None. Build it with "
                "parsimo.trial(outcome, treatment)."
            )
        groups = in_order_of(X, groups, "groups")
        study = self._study(check_trial(in_order_of(X, y), len(table)), groups, self.horizon)
        recipe = self._recipe()
        checks.check_study(study, recipe.published)
        terms, design = Terms.learn(table, self.ordinal, self.categorical, self.interactions)
        self.notes_ += terms.encoder.notes()
        folds = self._make_folds(len(study), study.strata(), groups)
        rng = random_generator(self.random_state)

        with isolated():
            learnt = learn(design, study, folds, recipe)
            pvalue = heterogeneity_pvalue(design, learnt.scaling, study, learnt.scores, rng)
        self.heterogeneity_pvalue_, self.overlap_ = pvalue, Overlap.of(study, learnt.scores)
        self._decide(design, terms, study, learnt)
        self._estimate_effects(design, study, folds, learnt, int(rng.integers(2**32)))

        self._caution(checks.cautions(study, learnt.scores, self.overlap_, recipe.published))
        self._select(self.decision_.inputs[self.decision_.ranking()])
        return self

    def predict(self, X: Any, exploratory: bool = False) -> np.ndarray:
        """Return the label of the arm that each person is recommended.

        With ``exploratory``, follow the rule that was learnt even if the test did not support it.
        """
        best = self._arm_scores(X, exploratory).argmax(axis=1)
        return self.arms_[best]

    def decision_function(self, X: Any, exploratory: bool = False) -> np.ndarray:
        """Return the rule's scores, of which larger is better.

        With two arms, this is the benefit of ``arms_[1]`` over ``arms_[0]``; with more, rows by
        arms of each arm's benefit over the average arm. They are in the outcome's units and net
        of costs, except for the published method, where only the sign has a meaning.
        """
        scores = self._arm_scores(X, exploratory)
        return scores[:, 1] - scores[:, 0] if len(self.arms_) == 2 else scores

    def rule_table(self, exploratory: bool = False) -> pd.DataFrame:
        """Return the rule's terms, with levels merged, and their coefficients in the input's units.

        The coefficients are those of `decision_function`.
        """
        check_is_fitted(self)
        return rule_table(self.exploratory_decision_ if exploratory else self.decision_)

    def score(self, X: Any, y: Any) -> float:
        """Estimate the mean outcome if these people followed the rule, so that larger is better.

        It is net of costs, and negated if a lower outcome is better. The doubly robust scores
        behind it are cross-fitted on these rows alone, which must therefore hold every arm.
        """
        with tolerate_unseen_levels():
            recommended = self.predict(X)
        return value_of(
            self, self._read_new(X, self.decision_.inputs), in_order_of(X, y), recommended
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _study(self, y: np.ndarray, groups: ArrayLike | None, horizon: float | None) -> Study:
        return Study.of(
            y, groups, higher_is_better=self.higher_is_better, costs=self.costs, horizon=horizon
        )

    def _recipe(self) -> Recipe:
        helpers = Helpers(self.outcome_model, self.propensity_model)
        return Recipe(self.method == "published", self.alpha, self.max_features, helpers, self.cv)

    def _decide(self, design: Design, terms: Terms, study: Study, learnt: Learnt) -> None:
        """Keep the learnt rule if the data support it, or else give everyone the best arm."""
        rule, scaling = learnt.rule, learnt.scaling
        recommended = rule.recommend(design)
        self.subgroup_found_ = bool(
            self.heterogeneity_pvalue_ <= self.significance
            and self.overlap_.clipped_share <= checks.NO_OVERLAP
            and recommended.min() < recommended.max()
        )
        if not self.subgroup_found_ and self.method != "published":
            means = learnt.scores.values.mean(axis=0)
            rule = LinearRule.constant(means - means.mean(), scaling.centre, rule.alpha)
            recommended = np.full(len(study), means.argmax())
        self.decision_ = Decision.of(rule, terms, scaling, study.labels)
        self.exploratory_decision_ = Decision.of(learnt.rule, terms, scaling, study.labels)
        self.rule_ = rule_in_words(self.decision_)
        self.exploratory_rule_ = rule_in_words(self.exploratory_decision_)
        self.arms_, self.alpha_, self.horizon_ = self.decision_.arms, rule.alpha, study.horizon
        self.arm_counts_ = description.arm_table(study, recommended)
        self.outcome_kind_ = description.outcome_kind(study)

    def _estimate_effects(
        self, design: Design, study: Study, folds: Folds, learnt: Learnt, seed: int
    ) -> None:
        scores, recipe, held_out = learnt.scores, self._recipe(), None
        if self.intervals and recipe.published:
            self.effects_ = bootstrap_effects(
                design, study, scores.chance, learnt.rule,
                self.bootstrap_exponent, self.n_bootstrap, seed, self.n_jobs,
            )  # fmt: skip
        else:
            if self.intervals:
                held_out = held_out_recommendations(design, study, folds, recipe, seed, self.n_jobs)
            final = learnt.rule.recommend(design)
            self.effects_ = effects.cross_fitted_effects(study, scores, held_out, final)
        self.subgroup_outcomes_ = effects.outcomes_by_subgroup(study, scores, held_out)
        self.subgroups_confirmed_ = self.subgroup_found_ and effects.every_arm_is_beaten(
            self.effects_, study.direction
        )

    def _arm_scores(self, X: Any, exploratory: bool) -> np.ndarray:
        check_is_fitted(self)
        decision = self.exploratory_decision_ if exploratory else self.decision_
        return decision.scores(self._read_new(X, decision.inputs, only_needed=True))

    def _facts(self) -> dict[str, str]:
        return description.facts(self)

    def _selected_table(self) -> pd.DataFrame:
        return feature_table(self.decision_)

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        title = f"Effects, with 95% intervals ({description.good_direction(self)})"
        return {"Terms of the rule": self.rule_table(), title: description.labelled_effects(self)}

    def _strata(self, y: Any) -> Strata:
        return Study.of(check_trial(y)).strata()

    def _frozen(self) -> Self:
        alpha = self.alpha_ or None
        return clone(self).set_params(alpha=alpha, horizon=self.horizon_, intervals=False)
