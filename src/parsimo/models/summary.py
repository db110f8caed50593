"""What a fitted model says about itself."""

import html
import textwrap
from dataclasses import dataclass, field

import pandas as pd

_PRINTED_ROWS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What a model selected, and what it used, set aside or imputed.

    Attributes
    ----------
    title : str
        The estimator, and how many features it selected.
    facts : dict of str to str
        What was used: samples, outcome counts, blocks and the tuned settings.
    table : DataFrame
        What was selected, in the input's units, the most important first. The first column is
        ``feature``. Printing shows the first 30 rows.
    notes : list of str
        What was set aside, imputed or lowered.
    tables : dict of str to DataFrame
        Further tables under their titles, such as the clinical terms.
    """

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    notes: list[str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the table of selected features."""
        return self.table.copy()

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        parts = [
            "\n".join([self.title, *(f"  {k:<{width}}  {v}" for k, v in self.facts.items())]),
            *(f"{title}\n{_as_text(table)}" for title, table in self._tables().items()),
            "\n".join(
                textwrap.fill(f"Note: {note}", 100, subsequent_indent="  ") for note in self.notes
            ),
        ]
        return "\n\n".join(part for part in parts if part)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Selected features": self.table, **self.tables}
        return {title: table for title, table in tables.items() if len(table)}


def _as_text(table: pd.DataFrame) -> str:
    text = table.head(_PRINTED_ROWS).to_string(index=False, float_format="{:.4g}".format, na_rep="")
    n_hidden = len(table) - _PRINTED_ROWS
    return f"{text}\n... and {n_hidden:,} more rows" if n_hidden > 0 else text
