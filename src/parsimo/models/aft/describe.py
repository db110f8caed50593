"""The lines and tables of a fitted model's summary."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsimo.models.aft.curves import to_time
from parsimo.models.aft.search import CLINICAL_ONLY, Candidate, Search, gain_z

if TYPE_CHECKING:
    from parsimo.models.aft.estimator import PartlyLinearAFT

RATIOS_TITLE = "Clinical time ratios"
TERMS_TITLE = "What dropping a clinical term would lose"
LOSS_NAMES = {
    "loglogistic": "log-logistic likelihood",
    "lognormal": "lognormal likelihood",
    "weibull": "Weibull likelihood",
    "stute": "Kaplan-Meier weighted least squares (Stute)",
}
PENALTY_NAMES = {
    CLINICAL_ONLY: "no features",
    "elastic_net": "elastic net",
    "lasso": "lasso",
    "adaptive": "adaptive lasso",
}


def tuning_table(search: Search, chosen: Candidate) -> pd.DataFrame:
    """List the held-out loss at every alpha that each candidate's last stage tried."""
    rows = [
        (PENALTY_NAMES[found.name], alpha, loss, found is chosen and alpha == found.fits[-1].alpha)
        for found in search.candidates
        for alpha, loss in found.tried
    ]
    return pd.DataFrame(rows, columns=["penalty", "alpha", "held_out_loss", "chosen"])


def candidate_table(search: Search) -> pd.DataFrame:
    """Compare the best model under each penalty with the model without genes."""
    base = search.clinical_only
    rows = [(base.name, np.nan, np.nan, 0, base.loss, np.nan)]
    for found in search.candidates:
        z = gain_z(base.losses, found.losses, search.units)
        first = np.nan if found.initial_alpha is None else found.initial_alpha
        rows.append((found.name, found.fits[-1].alpha, first, found.n_genes, found.loss, z))
    return pd.DataFrame(rows, columns=["penalty", "alpha", "initial_alpha", "genes", "loss", "z"])


def facts(model: PartlyLinearAFT) -> dict[str, str]:
    """Return the summary's heading lines."""
    n_censored = model.n_samples_ - model.n_events_
    lines = {
        "Samples": f"{model.n_samples_:,}: {model.n_events_:,} events, {n_censored:,} censored",
        "Longest follow-up": f"{model.follow_up_:.4g}",
        "Model": f"{LOSS_NAMES[model.loss]}, scale {model.scale_:.3g}",
        "Penalty": PENALTY_NAMES[model.penalty_],
    }
    if model.penalty_ != CLINICAL_ONLY:
        lines["Penalty"] += f", alpha {model.alpha_:.3g}"
    if len(model.selected_) and not np.isnan(model.gene_z_):
        verdict = "lower the tuning loss" if model.genes_supported_ else "not shown to add anything"
        lines["Features"] = f"{verdict} (z = {model.gene_z_:.2f}, taken after tuning)"
    if model.loss == "stute":
        lines["Weights"] = (
            f"mass {model.weight_mass_:.2f}, effective size {model.effective_size_:.1f}"
        )
    lines["Time ratios"] = "above 1 means a longer time to the event; shrunk by the penalties"
    if np.isfinite(model.effects_.covariance).any():
        lines["Intervals"] = "approximate 95%; they do not allow for the selection"
    return lines


def gene_table(model: PartlyLinearAFT) -> pd.DataFrame:
    """List the selected genes by the size of their effect for one standard deviation."""
    coef = model.coef_[model.coef_ != 0]
    table = pd.DataFrame(
        {
            "feature": model.selected_,
            "coefficient": coef,
            "time_ratio": to_time(coef),
            "weight": coef * model.gene_scales_,
            "time_ratio_per_sd": to_time(coef * model.gene_scales_),
            "status": "helped in tuning" if model.genes_supported_ else "exploratory",
        }
    )
    order = np.argsort(-np.abs(coef * model.gene_scales_), kind="stable")
    return table.iloc[order].reset_index(drop=True)
