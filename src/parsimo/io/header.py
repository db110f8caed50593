"""Finding the header and the body of a table among titles, comments and footnotes."""

import re
from collections import Counter
from itertools import pairwise

from parsimo.data.ids import is_id_name
from parsimo.data.names import count, examples, quote
from parsimo.errors import InputError
from parsimo.io.spelling import GAPS, clean, is_number, to_number
from parsimo.io.text import COMMENT_MARKS, UNIT, Record, spread

_MOST_TITLE_ROWS = 1000
_ROWS_COMPARED = 30
_COLUMNS_COMPARED = 200
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median):?", re.IGNORECASE)
_RULE = re.compile(r"[\x1f :]*---[-\x1f :]*")
_FEATURE_NAME = re.compile(
    r"id_ref|((hugo|hgnc|gene)[ ._-]?)?symbol|composite[ ._]element[ ._]ref"
    r"|(feature|gene|probe|probe[ ._-]?set|transcript|protein|peptide|mirna|cpg|snp|variant|marker"
    r"|metabolite|compound|analyte|lipid|otu|asv|taxon|variable|entrez|ensembl|ilmn|rs)s?"
    r"([ ._-]?gene)?([ ._-]?(id|name))?",
    re.IGNORECASE,
)


def is_feature_heading(name: str) -> bool:
    """Whether a column's name says that it lists features, as ``gene`` and ``ID_REF`` do."""
    return _FEATURE_NAME.fullmatch(name) is not None


def find_table(
    records: list[Record], name: str, row_word: str = "line"
) -> tuple[list[str], list[Record], list[str]]:
    """The column names, the rows of data, each as wide as the names, and notes on the rest."""
    if not records:
        raise InputError(f"{name} is empty. It needs a header and a row for each person.")
    uncommented = [k for k, record in enumerate(records) if not _is_comment(record)] or [0]
    # Later rows win a tie, as titles come first.
    width = Counter(records[k].width for k in spread(uncommented, 200)[::-1]).most_common(1)[0][0]
    start = _header_position(records, uncommented, width)
    names = [clean(cell) for cell in records[start].cells]
    names[0] = names[0].removeprefix("#").strip() or names[0]
    body, skipped = _body(records[start + 1 :], records[start], width)
    if not body:
        raise InputError(f"{name} has a header but no rows of data. Export it again.")
    _require_header(names, body, f"{name}, {row_word} {records[start].line}")
    names, body = _square(names, body, name, row_word)
    skipped = [record for record in records[:start] if not _is_comment(record)] + skipped
    if not skipped:
        return names, body, []
    texts = [" ".join(record.text[:200].split()) for record in skipped]
    where = f"{row_word} {', '.join(str(record.line) for record in skipped[:3])}"
    return (
        names,
        body,
        [f"Skipped {count(len(texts), row_word)} with no data ({where}): {examples(texts, 3)}."],
    )


def _is_comment(record: Record) -> bool:
    return record.text.startswith(COMMENT_MARKS)


def _leading_cells(record: Record) -> list[str]:
    cells = record.text.split(UNIT, _COLUMNS_COMPARED)[:_COLUMNS_COMPARED]
    return [cell.strip() for cell in cells]


def _names_rows(cell: str) -> bool:
    cell = cell.removeprefix("#").strip()
    return is_id_name(cell) or is_feature_heading(cell)


def _header_position(records: list[Record], uncommented: list[int], width: int) -> int:
    """The first row that could be a header, unless the next is a better one."""
    last_rows = [_leading_cells(records[k]) for k in uncommented[1:][-_ROWS_COMPARED:]]
    numeric = _numeric_columns([cells for cells in last_rows if len(cells) > 1])
    n_used = max((sum(map(bool, cells)) for cells in last_rows), default=0)
    for rank, position in enumerate(uncommented[:_MOST_TITLE_ROWS]):
        record = records[position]
        cells = _leading_cells(record)
        if position and _is_commented_header(records[position - 1], record, numeric):
            return position - 1
        n_filled = sum(map(bool, cells)) + (not cells[0])
        is_full = record.width >= width - 1 and 2 * n_filled > n_used
        # One word above two columns is R's header for a lone column of labels.
        is_full |= width == 2 and len(record.text.split()) == record.width == 1
        if any(map(_names_rows, cells)) and 2 * record.width > max(width, 2):
            return position
        later = [records[k] for k in uncommented[rank + 1 : rank + _ROWS_COMPARED]]
        if is_full and not (later and _is_title(record, later, numeric)):
            return position
    return uncommented[0]


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    numbers = Counter(j for cells in rows for j, cell in enumerate(cells) if is_number(cell))
    return [j for j, frequency in numbers.items() if j and 2 * frequency >= len(rows)]


def _has_words_over_numbers(cells: list[str], numeric: list[int]) -> bool:
    over = [cells[j] for j in numeric if j < len(cells)]
    return bool(over) and all(c.casefold() not in GAPS and not is_number(c) for c in over)


def _is_commented_header(comment: Record, first: Record, numeric: list[int]) -> bool:
    if not comment.text.startswith("#") or comment.width != first.width or first.width == 1:
        return False
    above, cells = _leading_cells(comment), _leading_cells(first)
    if not cells[0] or _names_rows(cells[0]) or _has_words_over_numbers(cells, numeric):
        return False
    return _names_rows(above[0]) or _has_words_over_numbers(above, numeric)


def _is_title(record: Record, later: list[Record], numeric: list[int]) -> bool:
    """Whether a row is a title, or holds group names, and the next one is the header."""
    above, below, *rest = map(_leading_cells, [record, *later])
    # "case" and "ID" are also labels, and then they recur or stand among numbers.
    id_names = [c for c in below if is_id_name(c) and not any(c in cells for cells in rest)]
    has_words = _has_words_over_numbers(below, numeric)
    if id_names and (has_words or id_names[0] == below[0]):
        return True
    # R leaves the first name out, so a header may be one short and still be whole.
    lacks_corner = not above[0] or 1 < record.width < later[0].width
    has_more_names = len(set(below)) > len(set(above) - {""}) + lacks_corner
    is_header = has_words or is_feature_heading(below[0]) or bool(id_names and not numeric)
    return is_header and has_more_names


def _body(records: list[Record], header: Record, width: int) -> tuple[list[Record], list[Record]]:
    """Split what follows the header into rows of data, and other rows that are worth a note."""
    comments = [record for record in records if record.text.startswith(COMMENT_MARKS)]
    lookalikes = [record for record in comments if record.width == width > 1]
    if 2 * len(lookalikes) > len(records):  # Ids may begin with "#", but then most do.
        comments, lookalikes = [record for record in comments if record.width != width], []
    # The header again, as where files were pasted together, or a rule under it.
    skipped = lookalikes + [record for record in records if record.text == header.text]
    skipped += [record for record in records[:1] if _RULE.fullmatch(record.text)]
    left_out = {record.line for record in comments + skipped}
    body = [record for record in records if record.line not in left_out]
    if len(body) > 1 and _is_units(body[0], body[1:]):
        skipped.append(body.pop(0))
    while len(body) > 1 and _is_footer(body[-1], width):
        skipped.append(body.pop())
    return body, sorted(skipped)


def _is_units(record: Record, others: list[Record]) -> bool:
    cells = _leading_cells(record)
    numeric = _numeric_columns([_leading_cells(other) for other in others[:_ROWS_COMPARED]])
    has_no_id = not cells[0] or re.fullmatch(r"[(\[].*[)\]]|units?|-", cells[0], re.IGNORECASE)
    has_words = any(_has_words_over_numbers(cells, [j]) for j in numeric)
    return bool(has_no_id) and has_words and not any(map(is_number, cells))


def _is_footer(record: Record, width: int) -> bool:
    first, _, rest = record.text.partition(UNIT)
    is_prose = width > 1 and len(first.split()) > 2 and not rest.strip()
    return is_prose or _TOTAL.fullmatch(first.strip()) is not None


def _require_header(names: list[str], body: list[Record], where: str) -> None:
    """Refuse a first row that is like the rows below it."""
    if not names[0] or is_feature_heading(names[0]):
        return
    rows = [_leading_cells(record) for record in spread(body, _ROWS_COMPARED)]
    if any(is_id_name(name) and not any(name in row for row in rows) for name in names):
        return
    cells = names[1:_COLUMNS_COMPARED]
    values = [to_number(cell.replace(",", ".")) for cell in cells]
    if len(values) > 3 and all(a < b for a, b in pairwise(values)):
        return  # Masses, wavelengths or numbered samples.
    n_alike = sum(
        value % 1 > 0 or any(row[j : j + 1] == [cell] for row in rows)
        for j, (cell, value) in enumerate(zip(cells, values, strict=True), start=1)
        if cell
    )
    if 2 * n_alike > len(cells):
        raise InputError(
            f"{where} holds data ({examples(names, 4)}) where the header should be. Add a first "
            "row that names the columns, with the ids under the name id."
        )


def _square(
    names: list[str], body: list[Record], name: str, row_word: str
) -> tuple[list[str], list[Record]]:
    """Give the header and every row one width, or name the first row that cannot have it."""
    widths = [record.width for record in body]
    usual = Counter(widths).most_common(1)[0][0]
    if usual == len(names) + 1 and _has_row_names(names, body):
        names = ["", *names]
    while len(names) > min(widths) and len(names) > 1 and not names[-1]:
        names = names[:-1]
    for position, (record, width) in enumerate(zip(body, widths, strict=True)):
        if width == len(names):
            continue
        cells = record.cells
        if width < len(names) or any(cells[len(names) :]):
            cause = (
                "The file may be cut short; otherwise add the missing separators."
                if width < len(names)
                else "Put quotes around a value that holds the separator, such as a decimal comma."
            )
            raise InputError(
                f"{name}, {row_word} {record.line} (which starts {quote(cells[0])}) has "
                f"{count(width, 'field')}, but the header has {len(names):,}. {cause}"
            )
        body[position] = Record(record.line, UNIT.join(cells[: len(names)]))
    return names, body


def _has_row_names(names: list[str], body: list[Record]) -> bool:
    """Whether rows are one longer than the header because R wrote their names first."""
    if all(record.text.endswith(UNIT) for record in body):
        return False
    if not _names_rows(names[0]):
        return True
    # The header names the ids itself, so R's names must be row numbers or the ids again.
    starts = [record.text.split(UNIT, 2)[:2] for record in body]
    return all(first.isdecimal() or first == rest[0] for first, *rest in starts if rest)
