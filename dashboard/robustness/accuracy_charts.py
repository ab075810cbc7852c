"""Charts of accuracy at a budget, and under everyday damage."""

import plotly.graph_objects as go

from core.robustness.accuracies import DamageScore, Example
from core.robustness.result import RobustnessResult
from core.robustness.wording.accuracies import clean_share
from core.robustness.wording.units import DistanceUnit, percent
from dashboard.robustness.distance_charts import accuracy_figure
from dashboard.robustness.input_charts import change_exhibit
from dashboard.shared.charts import Exhibit, chart, gallery
from dashboard.shared.colours import GREEN, GREY, RED, faded

_STRENGTHS = {"Mild": 0.3, "Clear": 0.6, "Strong": 1.0}
"""With the opacity of their bars."""


def budgets_exhibit(result: RobustnessResult) -> Exhibit:
    traces = [attacked_line(result, "Under attack", RED)]
    caption = "Whiskers are 95% intervals for other inputs of this kind. A stronger attack could only lower the points"
    if result.budgets[0].certified_accuracy is None:
        caption += "."
    else:
        scores = sorted(result.budgets, key=lambda score: score.eps)
        proved = [100 * clean_share(result), *(100 * (score.certified_accuracy or 0) for score in scores)]
        traces.append(go.Scatter(x=traces[0].x, y=proved, name="Proved", line={"color": GREEN, "dash": "dash"}))
        caption += ", and never below what is proved."
    return Exhibit("Accuracy at each budget", caption, accuracy_figure(result, traces))


def attacked_line(result: RobustnessResult, name: str, colour: str) -> go.Scatter:
    scores, factor = sorted(result.budgets, key=lambda score: score.eps), DistanceUnit(result).factor
    whiskers = {
        "array": [0, *(100 * (score.interval[1] - score.robust_accuracy) for score in scores)],
        "arrayminus": [0, *(100 * (score.robust_accuracy - score.interval[0]) for score in scores)],
    }
    return go.Scatter(
        x=[0, *(factor * score.eps for score in scores)],
        y=[100 * clean_share(result), *(100 * score.robust_accuracy for score in scores)],
        error_y=whiskers,
        name=name,
        mode="lines+markers",
        line={"color": colour, "width": 3},
    )


def example_exhibit(result: RobustnessResult, example: Example) -> Exhibit:
    shown = change_exhibit(result, example.x, example.changed, example.before, example.after)
    within = f"It is input {example.name}, changed by at most {DistanceUnit(result).phrase(result.budgets[-1].eps)}."
    return Exhibit(shown.title, f"{within} {shown.caption}", shown.figure)


def by_kind(result: RobustnessResult) -> dict[str, list[DamageScore]]:
    """Each kind's scores from mild to strong."""
    kinds = dict.fromkeys(score.kind for score in result.damage)
    return {kind: [score for score in result.damage if score.kind == kind] for kind in kinds}


def damage_exhibit(result: RobustnessResult) -> Exhibit:
    kinds = sorted(by_kind(result).values(), key=lambda scores: scores[-1].accuracy)
    traces = [
        go.Bar(
            x=[scores[level].kind for scores in kinds],
            y=[100 * scores[level].accuracy for scores in kinds],
            hovertext=[scores[level].strength for scores in kinds],
            name=name,
            marker_color=faded(RED, opacity),
        )
        for level, (name, opacity) in enumerate(_STRENGTHS.items())
    ]
    share = "Inputs still unchanged (%)" if result.clean_accuracy is None else "Inputs still right (%)"
    figure = chart(traces, "Damage", share, 340, yaxis_range=[0, 102])
    figure.add_hline(100 * clean_share(result), line={"color": GREY, "dash": "dash"})
    caption = (
        f"The most harmful is on the left. The dashed line is for undamaged images: {percent(clean_share(result))}."
    )
    return Exhibit("Accuracy under everyday damage", caption, figure)


def damage_pictures_exhibit(result: RobustnessResult, kinds: int) -> Exhibit:
    """A row for each of the most harmful kinds."""
    names, pictures, captions = result.class_names, [], []
    for scores in sorted(by_kind(result).values(), key=lambda scores: scores[-1].accuracy)[:kinds]:
        example = scores[0].example
        pictures += [example.x, *(score.example.changed for score in scores)]
        captions.append(f"{scores[0].kind}:\nnone\n{names[example.before]}")
        captions += [f"{score.kind}:\n{score.strength}\n{names[score.example.after]}" for score in scores]
    caption = "An input that damage often spoils, with the model's answer under each picture."
    return Exhibit("What the damage looks like", caption, gallery(pictures, captions, 4, 185))
