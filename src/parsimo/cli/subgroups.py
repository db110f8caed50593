"""``parsimo subgroups``."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from parsimo.cli.options import Columns, JobOptions
from parsimo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from parsimo.cli.runner import Cohort
    from parsimo.models.rule import TreatmentRule

Settings = Annotated[tuple[str, ...], Parameter(negative=(), allow_leading_hyphen=True)]


def subgroups(
    *,
    options: JobOptions,
    outcome: str,
    treatment: str,
    covariates: Columns = (),
    event: str | None = None,
    event_value: str | None = None,
    horizon: float | None = None,
    higher_is_better: Annotated[bool | None, Parameter(negative="--lower-is-better")] = None,
    arms: Columns = (),
    randomised: Annotated[bool, Parameter(alias="--randomized", negative=())] = False,
    propensity: Settings = (),
    cost: Settings = (),
    ordinal: Columns = (),
    order: Settings = (),
    interactions: Columns = (),
    method: Literal["doubly_robust", "published"] = "doubly_robust",
    significance: float = 0.05,
    bootstrap_exponent: float = 0.8,
) -> None:
    """Learn who should get which treatment, if the data show that it matters.

    Parameters
    ----------
    outcome
        The column of the outcome: a number, yes/no, or with --event the follow-up time.
    treatment
        The column of the arm that each person received.
    covariates
        The columns that were known before the treatment was given.
    event
        The column that says whether the event was seen.
    event_value
        What stands for the event, or for 1 in a yes/no outcome, if not 1 or true.
    horizon
        Where the restricted mean survival time ends. Default: the times' 75th percentile.
    higher_is_better
        The good direction of the outcome. Default: higher, or a later event.
    arms
        Compare only these arms.
    randomised
        Everyone had the same chances of the arms. Without this or --propensity, the chances are
        estimated from the covariates.
    propensity
        ARM=CHANCE or ARM=COLUMN: the known chance of an arm. Repeat it for all arms but one.
    cost
        ARM=COST, in the outcome's units. May be repeated.
    ordinal
        Covariates whose neighbouring levels may fuse.
    order
        COLUMN=LOW,MIDDLE,HIGH: the levels of an ordinal covariate that holds text.
    interactions
        Product terms that the rule may use, as age:sex,age:stage, or all.
    method
        The default, or ROWSi as published.
    significance
        The level of the heterogeneity test.
    bootstrap_exponent
        The published method resamples n to this power.
    """
    from parsimo.cli.runner import read_cohort, run_job
    from parsimo.data.outcomes import trial
    from parsimo.models.rule import TreatmentRule

    _check_choices(covariates, options, event, event_value, higher_is_better)
    chances = _assignments(propensity, "--propensity", "treated=0.5")
    if randomised and chances:
        raise InputError("Give either --randomised or --propensity, not both.")
    columns = [value for value in chances.values() if _number(value) is None]
    outcomes = [outcome, treatment, *([event] if event else [])]
    cohort = read_cohort(options, outcomes=outcomes, predictors=covariates, others=columns)
    if arms:
        cohort = _keep_arms(cohort, treatment, arms)

    cohort.notes.append(f"The outcome is column {outcome!r}, and the arms are in {treatment!r}.")
    received = cohort.labels(treatment)
    is_labelled = event is None and event_value is not None
    y = trial(
        cohort.labels(outcome) if is_labelled else cohort.numbers(outcome),
        received,
        cohort.labels(event) if event else None,
        _propensity(cohort, received, chances, randomised),
        event_value=event_value,
    )
    model = TreatmentRule(
        higher_is_better is not False,
        costs=_costs(cost),
        horizon=horizon,
        ordinal=_orders(cohort, ordinal, order),
        interactions=_pairs(cohort, interactions),
        method=method,
        significance=significance,
        bootstrap_exponent=bootstrap_exponent,
    )
    run_job("subgroups", options, cohort, model, y, tables=_tables)


def predictions(model: TreatmentRule, cohort: Cohort) -> pd.DataFrame:
    """Return each person's arm, and the scores behind it."""
    import pandas as pd

    from parsimo.data.ids import as_text

    scores, arms = model.decision_function(cohort.X), model.arms_.tolist()
    if len(arms) == 2:
        columns = {f"score_{as_text(arms[1])}_over_{as_text(arms[0])}": scores}
    else:
        columns = {f"score_{as_text(arm)}": scores[:, k] for k, arm in enumerate(arms)}
    return pd.DataFrame({"prediction": model.predict(cohort.X), **columns})


def _tables(model: TreatmentRule) -> dict[str, pd.DataFrame]:
    return {"rule.csv": model.rule_table(), "effects.csv": model.effects_}


def _check_choices(
    covariates: Columns,
    options: JobOptions,
    event: str | None,
    event_value: str | None,
    higher_is_better: bool | None,
) -> None:
    if not covariates and not options.block:
        raise InputError(
            "Name the baseline columns with --covariates, as in --covariates age,sex. A trial's "
            "file also holds columns measured after the treatment began, which no rule may use."
        )
    if event is None and event_value is not None and higher_is_better is None:
        raise InputError(
            f"Is the outcome {event_value!r} good or bad? Add --higher-is-better if it is good, or "
            "--lower-is-better if it is bad."
        )


def _assignments(settings: tuple[str, ...], option: str, example: str) -> dict[str, str]:
    pairs = [setting.rpartition("=") for setting in settings]
    for setting, (name, _, value) in zip(settings, pairs, strict=True):
        if not name or not value:
            raise InputError(f"Write {option} as in {option} {example}, not as {setting!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _costs(settings: tuple[str, ...]) -> dict[str, float] | None:
    costs = {}
    for arm, text in _assignments(settings, "--cost", "treated=2.5").items():
        if (cost := _number(text)) is None:
            raise InputError(f"The --cost of arm {arm!r} must be a number, not {text!r}.")
        costs[arm] = cost
    return costs or None


def _arm_labels(received: pd.Series, names: Any, option: str) -> list[Any]:
    from parsimo.models.rule.study import arm_position

    labels = received.astype(object).unique()
    return [labels[arm_position(name, labels, option)] for name in names]


def _keep_arms(cohort: Cohort, treatment: str, arms: Columns) -> Cohort:
    received = cohort.labels(treatment)
    kept = received.isin(_arm_labels(received, arms, "--arms")).to_numpy()
    return cohort.subset(kept, "in other arms")


def _propensity(
    cohort: Cohort, received: pd.Series, chances: dict[str, str], randomised: bool
) -> dict[Any, Any] | None:
    if randomised:
        return received.astype(object).value_counts(normalize=True).to_dict()
    values = [
        cohort.numbers(text) if _number(text) is None else float(text) for text in chances.values()
    ]
    return dict(zip(_arm_labels(received, chances, "--propensity"), values, strict=True)) or None


def _orders(cohort: Cohort, ordinal: Columns, order: tuple[str, ...]) -> dict[str, Any] | None:
    orders: dict[str, Any] = dict.fromkeys(cohort.names(ordinal))
    for setting in order:
        name, _, levels = setting.partition("=")
        if not levels:
            raise InputError(f"Write --order as in --order grade=low,mid,high, not as {setting!r}.")
        orders[cohort.names([name])[0]] = [level.strip() for level in levels.split(",")]
    return orders or None


def _pairs(cohort: Cohort, interactions: Columns) -> Any:
    if tuple(interactions) == ("all",):
        return "all"
    pairs = [product.split(":") for product in interactions]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"Write --interactions as age:sex,age:stage or all, not {','.join(interactions)!r}."
        )
    return [tuple(cohort.names(pair)) for pair in pairs] or None
