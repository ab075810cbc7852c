"""The entry point. It imports only the command that was asked for, so that --help is quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NoReturn

from core.runs.catalogue import ANALYSES, Entry

COMMANDS = {
    "dashboard": Entry("dashboard.cli.serve:DashboardCommand", "Open the dashboard (the default)"),
    **ANALYSES,
    "split": Entry("dashboard.cli.split:SplitCommand", ANALYSES["split"].summary),
    "queries": Entry("dashboard.cli.queries:QueriesCommand", "Export the samples to put to a remote suspect"),
    "model": Entry("dashboard.cli.model:ModelCommand", "Show how a model is read"),
    "data": Entry("dashboard.cli.data:DataCommand", "Show how a data file is read"),
    "runs": Entry("dashboard.cli.runs:RunsCommand", "List the saved runs"),
    "resume": Entry("dashboard.cli.runs:ResumeCommand", "Finish a run that was interrupted"),
    "report": Entry("dashboard.cli.report:ReportCommand", "Write saved runs as one HTML file"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"netassay: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 2 on bad input, 3 if a requirement fails, 130 on Ctrl-C, and otherwise 1."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] in (["-h"], ["--help"]):
        lines = [f"  {name:<12}{entry.summary}" for name, entry in COMMANDS.items()]
        print("usage: netassay [COMMAND] ...", "", *lines, "", "netassay COMMAND --help lists its options.", sep="\n")
        return 0
    name = words.pop(0) if words and not words[0].startswith("-") else "dashboard"
    if name not in COMMANDS:
        Parser("netassay").error(f"there is no command named {name}")
    try:
        return _run(name, words)
    except KeyboardInterrupt:
        print("netassay: stopped.", file=sys.stderr)
        return 130


def _run(name: str, words: list[str]) -> int:
    from pydantic import ValidationError

    from core.base.errors import InputError, explain
    from core.runs.request import Request
    from dashboard.cli import analysis, terminal
    from dashboard.cli.flags import add_flags
    from dashboard.shared.options import build

    terminal.prepare_streams(as_json="--json" in words)  # Before parsing, which may print the help.
    settings = resolve_name(COMMANDS[name].target)
    parser = Parser(f"netassay {name}", description=COMMANDS[name].summary, allow_abbrev=False)
    add_flags(parser, settings)
    is_analysis = issubclass(settings, Request)
    if is_analysis:
        add_flags(parser, analysis.Delivery)
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    values = vars(parser.parse_args(words))
    try:
        asked = build(settings, values)
        with terminal.only_results_on_stdout():
            output = analysis.start(asked, build(analysis.Delivery, values)) if is_analysis else asked.execute()
        terminal.show(output, as_json=values["json"])
    except Exception as error:
        if os.environ.get("NETASSAY_DEBUG"):
            raise
        print(f"netassay: {terminal.printable(explain(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError | ValidationError) else 1
    for line in output.unmet:
        print(f"netassay: {terminal.printable(line)}", file=sys.stderr)
    return 3 if output.unmet else 0


if __name__ == "__main__":
    sys.exit(main())
