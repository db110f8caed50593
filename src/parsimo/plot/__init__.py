"""Plots of models and their evaluation. Each takes ``ax`` and returns the axes it drew on."""

from parsimo.plot.associate import genome, score_pairs, traits
from parsimo.plot.classify import calibration, confusion, roc, scores
from parsimo.plot.common import comparison, markers, stability
from parsimo.plot.paths import path, tuning
from parsimo.plot.regress import bounds, predicted
from parsimo.plot.subgroups import forest, overlap, subgroup_outcomes
from parsimo.plot.survival import effect, risk_groups, survival_calibration

__all__ = [
    "bounds",
    "calibration",
    "comparison",
    "confusion",
    "effect",
    "forest",
    "genome",
    "markers",
    "overlap",
    "path",
    "predicted",
    "risk_groups",
    "roc",
    "score_pairs",
    "scores",
    "stability",
    "subgroup_outcomes",
    "survival_calibration",
    "traits",
    "tuning",
]
