"""What a fitted rule says of its study and its findings."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsimo.data.ids import as_text
from parsimo.data.names import count
from parsimo.models.rule.checks import NO_OVERLAP
from parsimo.models.rule.study import Study
from parsimo.models.rule.wording import arm_name

if TYPE_CHECKING:
    from parsimo.models.rule.estimator import TreatmentRule


def outcome_kind(study: Study) -> str:
    if study.event is not None:
        return "time to event"
    low, high = study.outcome.min(), study.outcome.max()
    return "binary" if ((study.outcome == low) | (study.outcome == high)).all() else "continuous"


def arm_table(study: Study, recommended: np.ndarray) -> pd.DataFrame:
    """Count, for each arm in sorted order, who received it and who is recommended it."""
    order = np.argsort(study.labels)
    columns = {"arm": study.labels, "received": np.bincount(study.arm)}
    if study.event is not None:
        columns["events"] = np.bincount(study.arm[study.event], minlength=study.n_arms)
    columns["recommended"] = np.bincount(recommended, minlength=study.n_arms)
    columns["cost"] = study.costs
    return pd.DataFrame({name: column[order] for name, column in columns.items()})


def measure(model: TreatmentRule) -> str:
    """Name what the effects are differences in."""
    if model.horizon_ is not None:
        return f"mean event-free time up to {model.horizon_:.4g}"
    return "mean outcome"


def good_direction(model: TreatmentRule) -> str:
    return "higher is better" if model.higher_is_better else "lower is better"


def pvalue_text(pvalue: float) -> str:
    return (
        "p < 0.001"
        if pvalue < 0.001
        else f"p = {pvalue:.3f}"
        if pvalue < 0.1
        else f"p = {pvalue:.2f}"
    )


def verdict(model: TreatmentRule) -> str:
    """Say in a sentence or two what the data show."""
    test = f"heterogeneity {pvalue_text(model.heterogeneity_pvalue_)}"
    if model.subgroups_confirmed_:
        return (
            f"Different people need different arms: the effect varies ({test}), and each arm is "
            "clearly worse than another in some subgroup."
        )
    if model.subgroup_found_:
        unproven = (
            "no intervals were computed to" if not model.intervals else "the intervals do not"
        )
        return (
            f"The effect varies between people ({test}), but {unproven} show that different people "
            "need different arms. Treat the rule as a hypothesis."
        )
    if model.overlap_.clipped_share > NO_OVERLAP:
        finding = "No subgroup was shown: the arms hold too few comparable people."
    elif model.heterogeneity_pvalue_ <= model.significance:
        finding = f"The effect varies ({test}), but no subgroup was shown to need another arm."
    else:
        finding = f"No subgroup was shown ({test})."
    if len(model.decision_.inputs):
        return f"{finding} The published method gives its rule all the same."
    best = arm_name(model.arms_.tolist()[model.decision_.intercepts.argmax()])
    caveat = "" if _clearly_best(model) else ", though it is not clearly better than the rest"
    if model.overlap_.clipped_share > NO_OVERLAP:
        caveat = ", but only by extrapolation"
    return f"{finding} Everyone is recommended {best}, the best on average{caveat}."


def _clearly_best(model: TreatmentRule) -> bool:
    best = model.arms_[model.decision_.intercepts.argmax()]
    overall = model.effects_[model.effects_["kind"] == "overall"]
    own = overall[(overall["arm"] == best) | (overall["versus"] == best)]
    return bool((own["lower"] * own["upper"] > 0).all())


def facts(model: TreatmentRule) -> dict[str, str]:
    arms, overlap = model.arm_counts_, model.overlap_
    n_samples = int(arms["received"].sum())
    outcome = f"{model.outcome_kind_}; effects are differences in {measure(model)}"
    lines = {
        "Samples": f"{n_samples:,}",
        "Arms": ", ".join(f"'{as_text(a.arm)}' ({a.received:,})" for a in arms.itertuples()),
        "Outcome": f"{outcome}; {good_direction(model)}",
    }
    if "events" in arms:
        n_events = int(arms["events"].sum())
        lines["Events"] = f"{count(n_events, 'event')}, {n_samples - n_events:,} censored"
    if arms["cost"].any():
        costs = ", ".join(f"'{as_text(a.arm)}' {a.cost:g}" for a in arms.itertuples())
        lines["Costs"] = f"{costs}; the rule and the effects are net of them"
    source = "known" if overlap.known else f"cross-fitted, {overlap.clipped_share:.0%} clipped"
    lines["Propensities"] = f"{source}; effective sample size {overlap.effective_size:,.0f}"
    lines["Method"] = f"{model.method.replace('_', ' ')}, alpha = {model.alpha_:.3g}"
    lines["Finding"] = verdict(model)
    lines["Rule"] = " ".join(as_sentences(model.rule_))
    if model.exploratory_rule_ != model.rule_ and len(model.exploratory_decision_.inputs):
        lines["Exploratory rule"] = " ".join(as_sentences(model.exploratory_rule_))
    return lines


def as_sentences(rule: str) -> list[str]:
    """Make a sentence of each score, with brackets to show where each condition ends."""
    text = re.sub(r"(?m)^(    [+-] )(\S+ if .*)$", r"\1(\2)", rule).replace("\n    ", " ")
    first, *scores = text.split("\n")
    return [first, *(f"The {score}." for score in scores)]


def labelled_effects(model: TreatmentRule) -> pd.DataFrame:
    """Return the effects with each comparison in words."""
    rule = "rule" if model.subgroup_found_ else "exploratory rule"
    labels = []
    for row in model.effects_.itertuples():
        versus = f"'{as_text(row.versus)}'"
        if row.kind == "gain":
            labels.append(f"The {rule} - {versus} for everyone")
        else:
            arm = f"'{as_text(row.arm)}'"
            among = "in everyone" if row.kind == "overall" else f"where the {rule} gives {arm}"
            labels.append(f"{arm} - {versus} {among}")
    return model.effects_[["n", "estimate", "lower", "upper"]].assign(comparison=labels)[
        ["comparison", "n", "estimate", "lower", "upper"]
    ]
