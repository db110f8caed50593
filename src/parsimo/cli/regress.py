"""The command ``parsimo regress``."""

from typing import TYPE_CHECKING, Any, Literal

from parsimo.cli.options import Columns, JobOptions

if TYPE_CHECKING:
    import pandas as pd


def regress(
    *,
    options: JobOptions,
    outcome: str,
    predictors: Columns = (),
    covariates: Columns = (),
    penalty: Literal["mcp", "scad"] = "mcp",
    alpha: float | None = None,
    gamma: float | None = None,
    ridge: float = 0.0,
    criterion: Literal["cv", "ebic", "bic", "aic"] = "cv",
    loss: Literal["squared", "absolute", "quantile"] = "squared",
    quantile: float = 0.5,
    solver: Literal["auto", "milp", "heuristic", "lla"] = "auto",
    scope: Literal["auto", "global", "box"] = "auto",
    time_limit: float = 10.0,
) -> None:
    """Find the best sparse regression for a continuous outcome, with proof.

    Parameters
    ----------
    outcome
        The column to predict.
    predictors
        Columns of the samples file to select from. By default all the others, or none if there is
        a block.
    covariates
        Columns of the samples file that always stay in the model, unpenalised.
    penalty
        The concave penalty.
    alpha
        Its strength. By default the criterion chooses it.
    gamma
        Its concavity: 3 for MCP and 3.7 for SCAD by default. Larger is nearer the lasso.
    ridge
        The weight of a ridge term. Even 0.1 makes a global proof far easier on wide data.
    criterion
        What chooses alpha: cross-validation or an information criterion.
    loss
        The absolute loss fits the median, and resists outlying outcomes.
    quantile
        The quantile for the quantile loss.
    solver
        Branch-and-bound (auto), the published mixed-integer program, or a search without proof.
    scope
        Whether the proof covers all coefficients or those in a box. Auto takes the box only if
        that alone can be proved.
    time_limit
        Seconds allowed for the proof.
    """
    from parsimo.cli.runner import read_cohort, run_job
    from parsimo.models.concave import ConcaveRegression

    chosen = tuple(dict.fromkeys((*covariates, *predictors)))
    cohort = read_cohort(
        options, outcomes=[outcome], predictors=chosen if predictors or options.block else None
    )
    model = ConcaveRegression(
        penalty,
        alpha,
        gamma,
        ridge,
        solver,
        time_limit,
        covariates=cohort.names(covariates) or None,
        criterion=criterion,
        loss=loss,
        quantile=quantile,
        scope=scope,
    )
    run_job("regress", options, cohort, model, cohort.numbers(outcome), tables=_certificate_table)


def predictions(model: Any, cohort: Any) -> pd.DataFrame:
    """Predict the outcome."""
    import pandas as pd

    return pd.DataFrame({"prediction": model.predict(cohort.X)}, index=cohort.X.index)


def _certificate_table(model: Any) -> dict[str, pd.DataFrame]:
    import pandas as pd

    return {"certificate.csv": pd.DataFrame([model.certificate_])}
