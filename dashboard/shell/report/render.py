"""Filling in the report's template."""

from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

import jinja2
import plotly.graph_objects as go
import plotly.io
from plotly.offline import get_plotlyjs

from core.runs.run import Run
from dashboard.shared.charts import Gallery
from dashboard.shared.command_line import command_line
from dashboard.shared.names import run_names
from dashboard.shared.wording import cell, duration
from dashboard.shell.report.comparison import differing_settings, joint_exhibits, settings_of
from dashboard.shell.topics import topic_of


def render_report(runs: Sequence[Run]) -> str:
    results = [run.result() for run in runs]
    names = run_names(runs)
    sections = [
        {
            "run": run,
            "name": names[run],
            "result": result,
            "topic": topic_of(run.command),
            "exhibits": topic_of(run.command).exhibits(result),
            "front": topic_of(run.command).front_page(result, f"run-{number}"),
            "chapters": topic_of(run.command).chapters(result),
            "settings": {name: value for name, value in settings_of(run).items() if value},
            "command": command_line(run.request()),
        }
        for number, (run, result) in enumerate(zip(runs, results, strict=True), 1)
    ]
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters |= {"cell": cell, "duration": duration, "plot": _plot}
    return templates.get_template("report.html").render(
        sections=sections,
        differences=differing_settings(runs),
        joint=joint_exhibits(runs, results),
        topics=dict.fromkeys(topic_of(run.command) for run in runs),
        today=date.today(),
        version=version("netassay"),
        plotly=get_plotlyjs(),
    )


def _plot(figure: go.Figure | Gallery) -> str:
    """A fixed width that fits both A4 and Letter, since Plotly does not redraw for printing."""
    if isinstance(figure, Gallery):
        return figure.html
    on_paper = go.Figure(figure).update_layout(template="plotly_white", width=680)
    return plotly.io.to_html(on_paper, {"displayModeBar": False}, include_plotlyjs=False, full_html=False)
