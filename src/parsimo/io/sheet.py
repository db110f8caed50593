"""What every file reader is told, and what it hands back."""

from dataclasses import dataclass, field

import pandas as pd

from parsimo.data.ids import IdForm
from parsimo.errors import InputError

TOO_LARGE = "Keep only the features that you need, or use a machine with more memory."


@dataclass(frozen=True)
class Reading:
    """How to read a table. ``read_table`` explains each setting."""

    id_column: str | None = None
    id_form: IdForm = None
    features_in_rows: bool | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    #: The ids, and the features, that the table is expected to hold.
    ids: pd.Index | None = None
    features: pd.Index | None = None
    #: The column of ids if the table has it, as a saved model remembers it.
    usual_id_column: str | None = None
    #: Columns that the job uses as data, so that none of them is taken for the ids.
    data_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")


@dataclass
class Sheet:
    """A table as it lies in its file, before its ids and its orientation are known.

    Attributes
    ----------
    name : str
        The file, for messages.
    cells : DataFrame
        Under the header's names, which may repeat or be empty, and indexed by line number.
    row_word : str
        What the index counts: lines of text, or rows.
    decimal : str
        The decimal mark of the numbers that are still text.
    people_in_rows : bool
        Whether the format itself fixes the orientation.
    """

    name: str
    cells: pd.DataFrame
    row_word: str = "row"
    decimal: str = "."
    people_in_rows: bool = False
    notes: list[str] = field(default_factory=list)
