"""From the cells of a run's sources to typed tables, with each column decided once for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from core.base.errors import InputError
from core.data import limits
from core.data.entries import stem_of
from core.data.names import match_names
from core.data.needs import Needs
from core.data.options import Decimal, Kind
from core.data.reading import ColumnReading, Reading
from core.data.tables.ambiguity import AmbiguousCellsError
from core.data.tables.columns import ColumnCells, guess_kind, numbers_as_categories, read_column
from core.data.tables.gather import Content, gather
from core.data.tables.header import MISSING
from core.data.tables.identifiers import is_named_as_id, numbers_as_identifiers
from core.data.tables.label_column import as_label
from core.data.tables.table import FEATURE_KINDS, SCORE_COLUMNS, Column, Table, TableSource, left_out
from core.data.tables.words import Words


@dataclass
class _Draft:
    """One source on its way to a Table. Its columns are keyed by their names in the Reading."""

    source: TableSource
    keys: list[str]
    cells: dict[str, ColumnCells] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    length: int = 0


class _Given(NamedTuple):
    """What is known of the columns before their cells are looked at, by name."""

    settled: dict[str, ColumnReading]
    declared: dict[str, Kind]


def make_tables(sources: Sequence[TableSource], reading: Reading, needs: Needs) -> list[Table]:
    """A table for each source. What `reading` leaves open is decided by the first source that can tell."""
    names = [column.name for column in reading.columns]
    drafts = [_Draft(source, _add_names(source.cells.columns, names)) for source in sources]
    given = _given(drafts, names, reading)
    for draft in drafts:
        _gather(draft, given)
    settled = {name: _settle(name, [draft for draft in drafts if name in draft.cells], given) for name in names}
    if not any(source.options.no_label for source in sources):
        _find_labels(drafts, settled, given, needs)
    reading = reading.model_copy(update={"columns": tuple(settled.values())})
    return [_finished(draft, settled, reading) for draft in drafts]


def _add_names(headings: list[str], names: list[str]) -> list[str]:
    """Each heading's name in the Reading. Those that are new are added to `names`."""
    keys: dict[str, None] = {}
    for heading, place in zip(headings, match_names(headings, names), strict=True):
        if place is None or names[place] in keys or (names[place] != heading and names[place] in headings):
            names.append(heading)
            place = -1
        keys[names[place]] = None
    return list(keys)


def _given(drafts: list[_Draft], names: list[str], reading: Reading) -> _Given:
    """The user's choices overrule the Reading, and both overrule what the files declare."""
    declared: dict[str, Kind] = {}
    chosen: dict[str, Kind] = {}
    for draft in reversed(drafts):
        cells = draft.source.cells
        declared |= {key: cells.kinds[h] for key, h in zip(draft.keys, cells.columns, strict=True) if h in cells.kinds}
        wanted = draft.source.options.chosen_kinds()
        for (name, kind), place in zip(wanted.items(), match_names(list(wanted), names), strict=True):
            if place is None:
                raise InputError(f"{cells.name} has no column named {name}. It has {limits.some(cells.columns, 30)}.")
            chosen[names[place]] = kind
    settled = {name: ColumnReading(name=name, kind="label") for name, kind in declared.items() if kind == "label"}
    settled |= {column.name: column for column in reading.columns if column.why != "empty"}
    if "label" in chosen.values() or any(draft.source.options.no_label for draft in drafts):
        for name, column in settled.items():
            if column.kind == "label":
                chosen.setdefault(name, "ignored")
    for name, kind in chosen.items():
        if name not in settled or settled[name].kind != kind:
            settled[name] = ColumnReading(name=name, kind=kind)
    return _Given(settled, declared)


def _gather(draft: _Draft, given: _Given) -> None:
    cells, options = draft.source.cells, draft.source.options
    draft.notes += cells.notes
    usual = cells.usual_decimal if options.decimal == "auto" else options.decimal
    gatherers, draft.length = gather(cells, usual, draft.notes)
    contents = []
    for key, gatherer in zip(draft.keys, gatherers, strict=True):
        kind = given.settled[key].kind if key in given.settled else given.declared.get(key)
        content = gatherer.finish(kind, ("",) if cells.declared_missing else MISSING)
        contents.append(replace(content, numbering=cells.numbering) if isinstance(content, Words) else content)
    shown: set[Decimal] = {g.style for g in gatherers if g.style is not None and g.style != "whole"}
    mark = _table_mark(shown, contents, cells.usual_decimal)
    for key, heading, content in zip(draft.keys, cells.columns, contents, strict=True):
        declared, unit = cells.categories.get(heading, ()), cells.units.get(heading, "")
        draft.cells[key] = ColumnCells(heading, content, options, mark, declared, unit, draft.notes)


def _table_mark(marks: set[Decimal], contents: list[Content], usual: Decimal | None) -> Decimal | None:
    """The decimal mark that the table's unmistakable numbers agree on. `marks` are those of its bare numbers."""
    texts = [content for content in contents if isinstance(content, Words) and content.are_numbers]
    marks = marks.union(*(words.numerals.marks for words in texts))
    if len(marks) == 1:
        return marks.pop()
    commas = any((words.numerals.ambiguous & words.matching(",")).any() for words in texts)
    return None if marks or commas else usual


def _settle(name: str, drafts: list[_Draft], given: _Given) -> ColumnReading:
    """Read one column in every source that has it."""
    if name in given.settled:
        return _read_all(drafts, given.settled[name])
    filled = [draft for draft in drafts if not draft.cells[name].is_empty]
    declared = given.declared.get(name)
    if name.removesuffix("_before") in SCORE_COLUMNS:
        return _read_all(drafts, ColumnReading(name=name, kind="ignored", why="written by netassay"))
    if not filled:
        return _read_all(drafts, ColumnReading(name=name, kind="ignored", why="empty"))
    kind, why = (declared, "") if declared and declared != "text" else guess_kind(filled[0].cells[name], bool(declared))
    settled = _read_all(drafts, ColumnReading(name=name, kind=kind, why=why))
    if kind != "number" or settled.unit or filled[0].source.is_array or (declared and not is_named_as_id(name)):
        return settled
    parts = [draft.columns[name].values for draft in filled]
    if identifiers := numbers_as_identifiers(name, parts, is_first=filled[0].keys[0] == name):
        return _read_all(drafts, ColumnReading(name=name, kind=identifiers[0], why=identifiers[1]))
    return settled


def _read_all(drafts: list[_Draft], settled: ColumnReading) -> ColumnReading:
    """A source whose cells could be read in two ways waits until the others have had their say."""
    name, waiting = settled.name, []
    for draft in drafts:
        try:
            draft.columns[name], settled = read_column(draft.cells[name], settled)
        except AmbiguousCellsError:
            waiting.append(draft)
    for draft in waiting:
        draft.columns[name], settled = read_column(draft.cells[name], settled)
    return settled


def _find_labels(drafts: list[_Draft], settled: dict[str, ColumnReading], given: _Given, needs: Needs) -> None:
    """In each source without a label, take the likeliest column for it. Any other candidate is left out."""
    for draft in drafts:
        if any(column.kind == "label" for column in draft.columns.values()):
            continue
        open_names = [name for name in draft.keys if name not in given.settled]
        labels = {name: as_label(draft.columns[name]) for name in open_names}
        candidates = {name: label for name, label in labels.items() if label and needs.is_label(label)}
        # Two values are likelier than more, and the last column than an earlier one.
        ranked = sorted(candidates, key=lambda name: (len(candidates[name].categories) > 2, -draft.keys.index(name)))
        for name in ranked:
            kind: Kind = "label" if name == ranked[0] else "ignored"
            why = "" if kind == "label" else "named like a label"
            settled[name] = settled[name].model_copy(update={"kind": kind, "why": why})
            for other in drafts:
                if name in other.columns:
                    other.columns[name] = _as_kind(other.columns[name], kind, why)
        if ranked:
            draft.notes.append(
                f"The column “{draft.columns[ranked[0]].name}” was taken to hold the labels, and is not a feature."
            )


def _as_kind(column: Column, kind: Kind, why: str) -> Column:
    if kind != "label":
        return left_out(column.name, kind, why)
    return numbers_as_categories(column, kind) if column.kind == "number" else column.as_kind(kind)


def _finished(draft: _Draft, settled: dict[str, ColumnReading], reading: Reading) -> Table:
    columns = tuple(draft.columns[key] for key in draft.keys)
    guessed = [(column, settled[key].why) for key, column in zip(draft.keys, columns, strict=True)]
    if unused := [f"{column.name} ({why})" for column, why in guessed if why and column.kind not in FEATURE_KINDS]:
        draft.notes.append(f"Not used as features: {limits.some(unused)}.")
    notes = tuple(dict.fromkeys(draft.notes))
    return Table(stem_of(draft.source.cells.name), columns, draft.length, draft.source, notes, reading)
