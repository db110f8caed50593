"""Everything that is learnt from one set of training rows: scores, then the rule."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from parsimo.errors import InputError
from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.published import learn_published, signed_weights
from parsimo.models.rule.relaxed import learn_relaxed
from parsimo.models.rule.scores import Helpers, Scores, Split, cross_fit
from parsimo.models.rule.study import Study
from parsimo.tuning.folds import Folds, make_folds, restrict_cv
from parsimo.tuning.parallel import parallel_map

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Recipe:
    """The estimator's settings, as each fold needs them."""

    published: bool
    alpha: float | None
    max_features: int | None
    helpers: Helpers
    cv: Any


class Learnt(NamedTuple):
    scaling: Scaling
    splits: list[Split]
    scores: Scores
    rule: LinearRule


def split_rows(design: Design, folds: Folds) -> list[Split]:
    """Learn each fold's scaling, and refuse folds that do not hold out each row once."""
    tested = np.bincount(np.concatenate([test for _, test in folds]), minlength=len(design))
    if (tested != 1).any():
        raise InputError(
            "Cross-fitting needs folds that hold out every row exactly once, which those of cv do "
            "not. Give a number of folds, or a splitter such as KFold or GroupKFold."
        )
    return [Split(train, test, Scaling.learn(design.take(train))) for train, test in folds]


def learn(design: Design, study: Study, folds: Folds, recipe: Recipe) -> Learnt:
    scaling, splits = Scaling.learn(design), split_rows(design, folds)
    scores, singled_out = cross_fit(design, study, splits, recipe.helpers)
    limits = recipe.alpha, recipe.max_features
    if recipe.published:
        signed = signed_weights(study, scores.chance)
        rule = learn_published(design, scaling, signed, splits, *limits)
    else:
        rule = learn_relaxed(design, scaling, study, scores, splits, singled_out, *limits)
    return Learnt(scaling, splits, scores, rule)


def held_out_recommendations(
    design: Design, study: Study, folds: Folds, recipe: Recipe, seed: int, n_jobs: int | None
) -> np.ndarray:
    """Return each person's arm under a rule that was learnt, from scratch, without their fold."""
    bare = replace(design, values=np.empty((0, design.n_terms)))
    parts = parallel_map(
        _recommend_fold, folds, design.values, bare, study, recipe, seed,
        n_jobs=n_jobs, label="Cross-fitting the effects",
    )  # fmt: skip
    recommended = np.empty(len(study), dtype=int)
    for (_, test), part in zip(folds, parts, strict=True):
        recommended[test] = part
    return recommended


def _recommend_fold(
    fold: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    bare: Design,
    study: Study,
    recipe: Recipe,
    seed: int,
) -> np.ndarray:
    """Take ``values`` apart from the design, so that workers can share the array."""
    (train, test), design = fold, replace(bare, values=values)
    seen = study.take(train)
    cv = restrict_cv(recipe.cv, train, len(study))
    if isinstance(cv, list) and len(cv) < 2:
        cv = DEFAULT_FOLDS
    inner = make_folds(cv, len(train), strata=seen.strata(), groups=seen.cluster, random_state=seed)
    return learn(design.take(train), seen, inner, recipe).rule.recommend(design.take(test))
