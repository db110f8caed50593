"""What a `TreatmentRule` refuses before it fits, and what it cautions about afterwards."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from parsimo.checks import check_choice, check_count, check_flag, check_number
from parsimo.data.names import count
from parsimo.errors import InputError
from parsimo.models.rule.overlap import Overlap
from parsimo.models.rule.remaining_life import FLOOR
from parsimo.models.rule.scores import WORRYING_SHARE, Scores
from parsimo.models.rule.study import Study
from parsimo.models.rule.wording import arm_name

METHODS = ("doubly_robust", "published")
NO_OVERLAP = 0.5  # With a larger share of people clipped, no subgroup is announced.
_FEWEST_PER_ARM = 5
_FEWEST_EVENTS = 5
_SURPRISING_Z = 4.0


def check_settings(settings: dict[str, Any]) -> None:
    """Refuse a value that makes no sense, whatever the data."""
    for name in ("higher_is_better", "intervals"):
        check_flag(name, settings[name])
    check_choice("method", settings["method"], METHODS)
    check_number("alpha", settings["alpha"], above=0, optional=True)
    check_count("max_features", settings["max_features"], optional=True)
    for name in ("significance", "bootstrap_exponent"):
        check_number(name, settings[name], above=0, most=1)
    check_count("n_bootstrap", settings["n_bootstrap"], least=20)
    for name, method in (("outcome_model", "predict"), ("propensity_model", "predict_proba")):
        model = settings[name]
        if model is not None and (isinstance(model, type) or not hasattr(model, method)):
            raise InputError(f"{name} must be a scikit-learn model with {method}, not {model!r}.")


def check_study(study: Study, published: bool) -> None:
    sizes = np.bincount(study.arm)
    if sizes.min() < _FEWEST_PER_ARM:
        raise InputError(
            f"There {'is' if sizes.min() == 1 else 'are'} only "
            f"{count(int(sizes.min()), 'person', 'people')} in "
            f"{arm_name(study.labels.tolist()[sizes.argmin()])}, and each arm needs at least "
            f"{_FEWEST_PER_ARM}. Correct its label, merge it with another arm or leave it out."
        )
    if published and study.n_arms > 2:
        raise InputError(
            f"The published method compares two arms, not {study.n_arms}. Keep two of them, or "
            "use the default method."
        )
    if study.event is not None:
        _check_follow_up(study.outcome, study.event, study.horizon or 0.0)
    elif study.outcome.min() == study.outcome.max():
        raise InputError(
            f"The outcome is {study.outcome[0]:g} for everyone, so no arm can be better than "
            "another. Check the outcome column."
        )


def _check_follow_up(time: np.ndarray, event: np.ndarray, horizon: float) -> None:
    if horizon > time.max():
        raise InputError(
            f"The horizon of {horizon:g} lies beyond the longest follow-up, {time.max():g}. "
            "Give a shorter one, in the unit of the times."
        )
    n_events = int((event & (time < horizon)).sum())
    if n_events < _FEWEST_EVENTS:
        raise InputError(
            f"{count(n_events, 'event')} of {int(event.sum()):,} came before the horizon of "
            f"{horizon:g}, and a fit needs at least {_FEWEST_EVENTS}. Give a later horizon, or "
            "name the value that means an event with event_value (--event-value)."
        )


def cautions(study: Study, scores: Scores, overlap: Overlap, published: bool) -> Iterator[str]:
    """Yield the limits of this fit that deserve a warning."""
    if overlap.clipped_share > WORRYING_SHARE or overlap.effective_size < len(study) / 2:
        withheld = " No subgroup is announced." * (overlap.clipped_share > NO_OVERLAP)
        clipped = f"for {overlap.clipped_share:.0%} of people some arm was all but ruled out, and "
        yield (
            f"The arms overlap poorly: {clipped * (not overlap.known)}the effective sample size is "
            f"{overlap.effective_size:,.0f} of {len(study):,}. The effects may rest on "
            f"extrapolation: keep to people who could have received any arm.{withheld}"
        )
    if study.propensity is not None:
        yield from _doubts_about_propensity(study, study.propensity)
    if (lost := scores.forecast.lost.mean()) > WORRYING_SHARE:
        yield (
            f"For {lost:.0%} of people the chance of being followed to the horizon of "
            f"{study.horizon:.4g} was under {FLOOR:.0%}, so their restricted means rest on the Cox "
            "model. A shorter horizon is safer."
        )
    if published and study.event is not None and not study.event.all():
        yield (
            "The published method weights by the observed time, censored or not. It finds false "
            "subgroups where censoring depends on the arm; the default method does not."
        )


def _doubts_about_propensity(study: Study, propensity: np.ndarray) -> Iterator[str]:
    """Weighted by true chances, each arm stands for the whole study."""
    excess = study.by_cluster(study.received / propensity[:, None] - 1)
    z = np.abs(excess.sum(axis=0)) / np.sqrt((excess**2).sum(axis=0))
    if z.max() > _SURPRISING_Z:
        k = z.argmax()
        yield (
            f"The given propensities do not fit the allocation: {study.shares[k]:.0%} of people "
            f"are in {arm_name(study.labels.tolist()[k])}, whose chance among them averages "
            f"{propensity[study.arm == k].mean():.0%}. Check which arm each chance belongs to."
        )
