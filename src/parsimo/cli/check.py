"""The command ``parsimo check``."""

from parsimo.cli.options import Columns, FileOptions


def check(
    *,
    options: FileOptions | None = None,
    outcome: str | None = None,
    time: str | None = None,
    event: str | None = None,
    event_value: Columns = (),
    treatment: str | None = None,
    diagnosis: str | None = None,
    clinical: Columns = (),
    covariates: Columns = (),
    traits: Columns = (),
    group: str | None = None,
) -> None:
    """Show what a job would see in the files, without fitting or writing anything.

    Parameters
    ----------
    outcome
        The column of classes or of a numeric outcome.
    time
        The column of follow-up times.
    event
        The column that says whether the event was seen.
    event_value
        The value (or values) that means an event, if not 1 or true.
    treatment
        The column of arms.
    diagnosis
        The column of diagnoses.
    clinical
        Columns of the sample sheet that the job would use as predictors.
    covariates
        The same, as the other jobs call them.
    traits
        Columns of traits.
    group
        The column that labels rows which belong together.
    """
    from parsimo.cli.console import say
    from parsimo.cli.runner import reading_of
    from parsimo.io import inspection
    from parsimo.io.cohort import assemble
    from parsimo.io.inputs import open_inputs, parse_blocks

    options = options or FileOptions()
    outcomes = [name for name in (outcome, time, event, treatment, diagnosis) if name]
    used, others = [*clinical, *covariates], [*traits, *([group] if group else [])]
    reading = reading_of(options, [*outcomes, *used, *others])
    inputs = open_inputs(
        options.samples, parse_blocks(options.block), reading, options.allow_partial
    )
    say(inspection.describe_files(inputs))
    # With no column named, any column of numbers may be meant for a job, so all must be readable.
    misread = [name for name, fault in inputs.people.problems.items() if fault.is_misread]
    predictors = used or (None if outcomes else misread)
    cohort = assemble(
        inputs,
        outcomes,
        predictors,
        others=others,
        exclude=options.exclude,
        keep_genotypes=True,
        fit=False,
    )
    cohort.frame(traits)
    say(["", *cohort.notes[len(inputs.describe()) :], *inspection.describe_people(cohort)])
    say(inspection.describe_outcome(cohort, outcome, is_time=bool(event and not time)))
    say(inspection.describe_events(cohort, time or outcome, event, event_value))
    say(inspection.describe_levels(cohort, "Arms", treatment, least=2))
    say(inspection.describe_levels(cohort, "Diagnoses", diagnosis))
    say(inspection.describe_levels(cohort, "Row groups", group, least=2))
    say(["Nothing was found that would stop a job from reading these files."])
