"""A robustness result: the models side by side, one model as a whole, then one input at a time."""

from collections.abc import Callable, Iterable

import streamlit as st

from core.robustness.result import RobustnessResult
from core.robustness.wording.distances import describe_input, typical_input
from core.robustness.wording.units import DistanceUnit
from core.runs.run import Run
from dashboard.robustness import accuracy_charts, distance_charts
from dashboard.robustness.charts import caution, side_by_side
from dashboard.robustness.input_view import show_evidence
from dashboard.shared.charts import Exhibit
from dashboard.shared.widgets.figures import exhibit, tabs
from dashboard.shared.widgets.text import finding, notes

_ONE_INPUT = "One input"
_SHARES = ("accuracy", "95% from", "95% to", "certified accuracy", "its accuracy")


def show(result: RobustnessResult, run: Run) -> None:
    if caution(result):
        st.warning(caution(result), icon=":material/history:")
    if not result.versus:
        _one_model(result, run.id)
        return
    _across(side_by_side(result), f"models.{run.id}")
    models = result.each
    place = st.selectbox(
        "The evidence on", range(len(models)), format_func=lambda n: models[n].model, key=f"model.{run.id}"
    )
    finding(models[place].finding)
    notes([note for note in models[place].notes if note not in result.notes])
    _one_model(models[place], f"{run.id}.{place}")


def _across(exhibits: Iterable[Exhibit], key: str) -> None:
    for place, (shown, column) in enumerate(zip(exhibits, st.columns(2, gap="medium"), strict=False)):
        with column:
            exhibit(shown, f"{key}.{place}")


def _one_model(result: RobustnessResult, key: str) -> None:
    if result.budgets:
        _budgets(result, key)
    if result.damage:
        _damage(result, key)
    if len(result.inputs) == 1:
        show_evidence(result, result.inputs[0])
        if result.config.compare and result.counted:
            exhibit(distance_charts.methods_exhibit(result))
    elif result.inputs:
        _many_inputs(result, key)
    if result.table and result.table.by_spread:
        with st.expander("How each column may change"):
            st.dataframe(result.table.described(), hide_index=True)


def _budgets(result: RobustnessResult, key: str) -> None:
    examples = [accuracy_charts.example_exhibit(result, example) for example in result.examples]
    _across([accuracy_charts.budgets_exhibit(result), *examples[:1]], f"budgets.{key}")
    unit = DistanceUnit(result)
    _shares([row | {"budget": unit.phrase(row["budget"])} for row in result.budget_rows()])
    if examples[1:]:
        with st.expander("More examples"):
            for first in range(1, len(examples), 2):
                _across(examples[first:], f"examples.{key}.{first}")


def _damage(result: RobustnessResult, key: str) -> None:
    _across(
        [accuracy_charts.damage_exhibit(result), accuracy_charts.damage_pictures_exhibit(result, 2)], f"damage.{key}"
    )
    _shares(result.damage_rows())
    with st.expander("Pictures of every kind of damage"):
        exhibit(accuracy_charts.damage_pictures_exhibit(result, len(result.damage)), f"pictures.{key}")


def _shares(rows: list[dict]) -> None:
    columns = {name: st.column_config.NumberColumn(format="percent") for name in _SHARES}
    st.dataframe(rows, hide_index=True, column_config=columns)


def _many_inputs(result: RobustnessResult, key: str) -> None:
    contents: dict[str, Callable[[], object]] = {_ONE_INPUT: lambda: _one_input(result, key)}
    if result.counted:
        contents["All inputs"] = lambda: _all_inputs(result, key)
    contents["Table"] = lambda: _tables(result, key)
    if result.config.compare and result.counted:
        contents["The paper's comparison"] = lambda: exhibit(distance_charts.methods_exhibit(result))
    tabs(f"tabs.{key}", contents)


def _open_input(key: str, position: int) -> None:
    st.session_state[f"input.{key}"] = position
    st.session_state[f"tabs.{key}"] = _ONE_INPUT


def _all_inputs(result: RobustnessResult, key: str) -> None:
    def clicked() -> None:
        for point in st.session_state[f"scatter.{key}"]["selection"]["points"][:1]:
            if position := point.get("customdata"):
                _open_input(key, position[0] if isinstance(position, list) else position["0"])

    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(distance_charts.inputs_exhibit(result), f"scatter.{key}", on_select=clicked, selection_mode="points")
        st.caption("Click a point to open that input.")
    with right:
        exhibit(distance_charts.accuracy_exhibit(result))
    _across([distance_charts.distribution_exhibit(result), distance_charts.classes_exhibit(result)], f"spread.{key}")


def _tables(result: RobustnessResult, key: str) -> None:
    rows = list(zip(result.inputs, result.details(), strict=True))
    for title, counts in (("Inputs in the summaries", True), ("Left out: misclassified, or already the target", False)):
        if chosen := [(item, row) for item, row in rows if item.counts == counts]:
            own = f"table.{counts}.{key}"

            def clicked(own: str = own, chosen: list = chosen) -> None:
                for row in st.session_state[own]["selection"]["rows"]:
                    _open_input(key, chosen[row][0].position)

            st.subheader(title, anchor=False, help="Tick a row to open that input.")
            table = [row for _, row in chosen]
            st.dataframe(table, hide_index=True, key=own, on_select=clicked, selection_mode="single-row")


@st.fragment
def _one_input(result: RobustnessResult, key: str) -> None:
    items = {item.position: item for item in sorted(result.inputs, key=lambda item: not item.counts)}

    def named(position: int) -> str:
        item = items[position]
        return ", ".join([f"{item.name}: {result.class_names[item.predicted]}", *item.flags])

    st.session_state.setdefault(f"input.{key}", typical_input(result).position)
    chooser, sentence = st.columns([1, 3], vertical_alignment="center")
    item = items[
        chooser.selectbox("Input", list(items), format_func=named, key=f"input.{key}", persist_state="session")
    ]
    with sentence:
        finding(describe_input(result, item))
    show_evidence(result, item)
