"""The command ``parsimo survival``."""

from typing import TYPE_CHECKING, Any, Literal

from parsimo.cli.options import Columns, JobOptions

if TYPE_CHECKING:
    import pandas as pd


def survival(
    *,
    options: JobOptions,
    time: str,
    event: str,
    clinical: Columns = (),
    event_value: Columns = (),
    min_time: float | None = None,
    linear: Columns = (),
    unshrunk: Columns = (),
    interactions: Columns = (),
    loss: Literal["loglogistic", "lognormal", "weibull", "stute"] = "loglogistic",
    penalty: Literal["auto", "elastic_net", "lasso", "adaptive"] = "auto",
) -> None:
    """Find the markers that predict survival, beyond the clinical record.

    Parameters
    ----------
    time
        The column of times to the event or to the end of follow-up.
    event
        The column that says whether the event was seen: 0/1 or true/false.
    clinical
        Columns of the samples file that always stay in the model; numbers act through curves.
    event_value
        The value (or values) that means an event, under any other coding.
    min_time
        Raise shorter times to this one. Needed if an event occurs at time zero.
    linear
        Clinical columns that act through a straight line.
    unshrunk
        Clinical columns that take no penalty, as a treatment should.
    interactions
        Pairs of clinical columns, such as age:stage.
    loss
        The likelihood, or stute for the published weighted least squares.
    penalty
        The penalty on the markers. The adaptive lasso gives the shortest list.
    """
    from parsimo.cli.runner import read_cohort, run_job
    from parsimo.data import outcomes
    from parsimo.errors import InputError
    from parsimo.models.aft import PartlyLinearAFT

    # Other columns of a clinical file may have been recorded after the start of follow-up.
    if not clinical and not options.block:
        raise InputError("Name the predictors, with --clinical COLUMNS or --block NAME=FILE.")
    cohort = read_cohort(options, outcomes=[time, event], predictors=clinical)
    y = outcomes.survival(
        cohort.numbers(time),
        cohort.labels(event),
        event_value=event_value or None,
        min_time=min_time,
    )
    model = PartlyLinearAFT(
        cohort.names(clinical),
        loss=loss,
        penalty=penalty,
        linear=cohort.names(linear),
        unshrunk=cohort.names(unshrunk),
        interactions=[cohort.names(pair.split(":")) for pair in interactions],
    )
    run_job("survival", options, cohort, model, y, tables=_clinical_tables)


def predictions(model: Any, cohort: Any) -> pd.DataFrame:
    """Predict the median time, the risk and survival at round times within the follow-up."""
    return model.predict_table(cohort.X, model.landmark_times_)


def _clinical_tables(model: Any) -> dict[str, pd.DataFrame]:
    if model.terms_.empty:
        return {}
    return {"clinical_effects.csv": model.effects_.contrasts(), "clinical_terms.csv": model.terms_}
