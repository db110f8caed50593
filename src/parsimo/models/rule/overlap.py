"""How far the arms hold comparable people."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from parsimo.models.rule.scores import Scores
from parsimo.models.rule.study import Study
from parsimo.storage import storable

_EDGES = np.linspace(0, 1, 21)


@storable("rule-overlap")
@dataclass(frozen=True, eq=False)
class Overlap:
    """The chances of allocation, in brief.

    Attributes
    ----------
    known : bool
        Whether the chances were given, and not estimated.
    effective_size : float
        The size of a simple randomised trial, with the same shares, that would tell as much.
    clipped_share : float
        The share of people for whom some arm's estimated chance was under a tenth of its share.
    histogram : DataFrame
        For each ``arm`` and each bin of its chance, from ``lower`` to ``upper``: how many people
        ``received`` it, and how many ``others`` there were.
    """

    known: bool
    effective_size: float
    clipped_share: float
    histogram: pd.DataFrame

    @classmethod
    def of(cls, study: Study, scores: Scores) -> Self:
        received = study.received
        if study.propensity is None:
            chances, efficiency = scores.forecast.chances, scores.weights.mean()
        else:
            own = study.propensity[:, None]
            chances = np.where(received, own, 1 - own if study.n_arms == 2 else np.nan)
            efficiency = (1 / study.shares).sum() / np.mean(own**-2.0)
        labels, parts = study.labels.tolist(), []
        for k in np.argsort(study.labels):
            counts = {
                name: np.histogram(chances[rows, k], _EDGES)[0]
                for name, rows in (("received", received[:, k]), ("others", ~received[:, k]))
            }
            bins = {"arm": labels[k], "lower": _EDGES[:-1], "upper": _EDGES[1:]}
            parts.append(pd.DataFrame(bins | counts))
        return cls(
            study.propensity is not None,
            float(len(study) * min(efficiency, 1.0)),
            float(scores.clipped.mean()),
            pd.concat(parts, ignore_index=True),
        )
