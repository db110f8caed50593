"""A job's answer in a few plain sentences, for the terminal."""

from typing import Any

import pandas as pd

from parsimo.assess.result import Evaluation
from parsimo.reporting.story import story_of


def answer(
    model: Any, result: Evaluation | None = None, stability: pd.DataFrame | None = None
) -> list[str]:
    """Return the sentences that open the report: how good, against what and how stable."""
    return story_of(model, result, stability).answer()
