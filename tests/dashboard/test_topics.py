"""The list of topics is complete, and light enough for the first page."""

import subprocess
import sys

from core.runs.catalogue import ANALYSES
from dashboard.shell.topics import TOPICS


def test_each_analysis_has_one_topic_with_a_page():
    assert sorted(command for topic in TOPICS for command in topic.commands) == sorted(ANALYSES)
    assert all(topic.page.is_file() for topic in TOPICS)


def test_the_first_page_needs_no_heavy_library():
    script = (
        "import sys; from core.runs.run import *; from dashboard.shell.topics import topic_of\n"
        "from dashboard.shell.overview import STEPS, first_exhibit; [first_exhibit(step.run_id) for step in STEPS]\n"
        "[next(iter(topic_of(run.command).exhibits(run.result()))) for run in runs_in(SAMPLE_RUNS)]\n"
        "print(sorted({'torch', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
