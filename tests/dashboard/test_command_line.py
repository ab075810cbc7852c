import argparse
import json
import shlex
import subprocess
import sys
from pkgutil import resolve_name

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import DataOptions, ModelOptions, RobustnessConfig, assess_robustness, load_pair
from core.robustness.request import RobustnessRequest
from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.cli.flags import add_flags
from dashboard.cli.main import COMMANDS
from dashboard.shared.command_line import command_line
from dashboard.shared.options import build, options_of
from tests.support.command import QUICK, as_json, netassay


def parsed_back(request):
    parser = argparse.ArgumentParser()
    add_flags(parser, type(request))
    return build(type(request), vars(parser.parse_args(shlex.split(command_line(request))[2:])))


names = st.text("ab -,;'\"$`<é=", min_size=1).filter(lambda name: name.strip("-"))


@given(names, st.lists(names, max_size=3), st.floats(-9, 9), st.booleans())
def test_the_command_shown_for_a_run_gives_that_run(path, columns, mean, compare):
    request = RobustnessRequest(
        model=path,
        data=path,
        config=RobustnessConfig(norm="inf", target=path, compare=compare),
        model_options=ModelOptions(mean=(mean, 1)),
        data_options=DataOptions(ignore_columns=columns),
    )
    assert parsed_back(request) == request


@pytest.mark.parametrize("run", runs_in(SAMPLE_RUNS), ids=lambda run: run.id)
def test_so_does_each_samples(run):
    assert parsed_back(run.request()) == run.request()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_one_meaning_and_some_help(name, capsys):
    options = list(options_of(resolve_name(COMMANDS[name].target)))
    assert len({option.name for option in options}) == len(options)
    assert all(option.field.description for option in options)
    assert netassay(capsys, name, "--help")[0] == 0


def test_help_and_saved_results_need_no_heavy_library():
    script = (
        "import sys, pkgutil; from dashboard.cli.main import COMMANDS; from core.runs.run import *\n"
        "[pkgutil.resolve_name(entry.target) for entry in COMMANDS.values()]\n"
        "[run.result() for run in runs_in(SAMPLE_RUNS)]\n"
        "print(sorted({'torch', 'scipy', 'sklearn', 'pandas', 'streamlit'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_json_holds_what_scripts_rely_on_and_matches_the_api(capsys, tmp_path):
    printed = as_json(capsys, *QUICK, "--norm", "inf", "--seed", "3", "--output", tmp_path)
    pair = load_pair("sample:mlp", "sample:fashion-mnist", part="test", limit=2)
    result = assess_robustness(*pair, RobustnessConfig(norm="inf", seed=3, batches=8, batch_size=16))
    assert {"clever", "attack"} <= set(printed["seconds"])
    for shown, item in zip(printed["inputs"], result.inputs, strict=True):
        for name in ("predicted", "score", "raw_score", "attack_distance"):
            assert shown[name] == getattr(item, name)
        target = item.targets[0]
        expected = {
            "target": target.target,
            "score": target.score,
            "lipschitz": target.lipschitz,
            "ks_p": target.fit.ks_p,
        }
        assert expected.items() <= shown["targets"][0].items()
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 3
    assert [run["run"] for run in as_json(capsys, "runs")["runs"]] == [printed["run"]]
    assert json.dumps(printed, allow_nan=False)


def test_skip_picks_inputs_by_position(capsys):
    assert [item["position"] for item in as_json(capsys, *QUICK, "--skip", "7")["inputs"]] == [7, 8]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["robustness", "missing.onnx", "sample:fashion-mnist"], "missing.onnx"),
        (["robustness", "sample:nope", "sample:fashion-mnist"], "The samples are"),
        ([*QUICK, "--norm", "3"], "norm"),
        ([*QUICK, "--radius", "-1"], "radius"),
        ([*QUICK, "--radius", "nan"], "radius"),
        ([*QUICK, "--target", "hat"], "hat"),
        ([*QUICK, "--skip", "5000"], "none at position 5000"),
        ([*QUICK, "--colour"], "--colour"),
        (["robustness"], "MODEL"),
        (["robust"], "no command named robust"),
        (["report", "nope"], "no saved run"),
        (["--host", "0.0.0.0"], "NETASSAY_PASSWORD"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(capsys, words, cause, monkeypatch):
    monkeypatch.delenv("NETASSAY_PASSWORD", raising=False)
    status, out, err = netassay(capsys, *words, "--json")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert as_json(capsys, "runs") == {"runs": []}
