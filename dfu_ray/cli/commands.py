"""The `dfu-ray` command."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from dfu_ray.cli.console import closing_lines, plain_errors, show
from dfu_ray.cli.options import FEET, FOLDS, LABELS, SAMPLES, STUDY, with_flags
from dfu_ray.cli.scripts import new_app
from dfu_ray.errors import InputError

app = new_app("Find which model really works on wound photographs or foot thermograms.")
app.info.no_args_is_help = True

Data = Annotated[Path, typer.Argument(help="A folder, a manifest or a feature table.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A study's run folder.")]
CsvOut = Annotated[Path, typer.Option(help="The CSV file to write.")]


def _spare_the_input(out: Path, data: Path) -> None:
    if out.exists() and data.exists() and out.samefile(data):
        raise InputError(f"--out {out} would overwrite the data. Give another name.")


@app.command()
@with_flags(STUDY)
@plain_errors()
def run(file: Annotated[Path | None, typer.Argument(help="A study file in TOML.")] = None, **settings: Any) -> None:
    """Run a study. Flags replace the file's settings; without a file it is the CKB search."""
    from dfu_ray.study import Study

    closing_lines((Study.from_file(file) if file else Study()).but(**settings).run())


@app.command()
@with_flags(LABELS | FOLDS | FEET)
@plain_errors()
def check(
    data: Annotated[list[Path], typer.Argument(help="A folder, a manifest or a feature table; several are pooled.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **settings: Any,
) -> None:
    """Say what was read: samples, classes, groups, duplicates and problems."""
    from dfu_ray.spec import StudySpec
    from dfu_ray.study.prepare import audit, describe

    summary = audit(StudySpec(data=tuple(data), **settings))
    print(json.dumps(summary, indent=2, ensure_ascii=False) if as_json else describe(summary))
    if summary["problems"]:
        raise typer.Exit(1)


@app.command()
@with_flags(SAMPLES | FEET | {"classes": LABELS["classes"], "label_column": LABELS["label_column"]})
@plain_errors()
def features(
    data: Data,
    out: CsvOut,
    encoder: Annotated[str | None, typer.Option(help="A timm model. Thermograms and tables need none.")] = None,
    **settings: Any,
) -> None:
    """Write the feature matrix."""
    from dfu_ray.encoders.table import feature_table
    from dfu_ray.report.tables import write_csv
    from dfu_ray.spec import Reading

    _spare_the_input(out, data)
    table = feature_table(data, encoder, Reading(**settings))
    write_csv(table, out)
    print(f"Wrote {table.shape[1] - 1} features of {len(table)} samples to {out}.")


@app.command()
@with_flags(SAMPLES)
@plain_errors()
def predict(
    run_folder: Run,
    data: Data,
    out: CsvOut,
    submission: Annotated[bool, typer.Option("--submission", help="Write the DFUC2021 challenge's columns.")] = False,
    **settings: Any,
) -> None:
    """Score new samples with a run's model."""
    from dfu_ray.data.layouts import dfuc2021
    from dfu_ray.model import Model
    from dfu_ray.report.tables import SYNTHETIC, write_csv

    _spare_the_input(out, data)
    model = Model.load(run_folder)
    table = model.predict(data, **settings)
    write_csv(dfuc2021.submission(table) if submission else table, out)
    print(f"Wrote {len(table)} predictions to {out}. They are for research, not diagnosis.")
    if model.about["synthetic"]:
        print(f"The model was fitted on {SYNTHETIC}.")


@app.command()
@with_flags(LABELS | {"prevalence": STUDY["prevalence"]})
@plain_errors()
def evaluate(
    run_folder: Run, data: Data, out: Annotated[Path, typer.Option(help="The folder to write.")], **settings: Any
) -> None:
    """Score a run's model on an outside labelled set."""
    from dfu_ray.study.outside import evaluate

    table, notes = evaluate(run_folder, data, out, **settings)
    for note in notes:
        print(f"Note: {note}")
    show(table)
    print(f"Wrote {out / 'tables' / 'comparison.csv'}.")


@app.command()
@plain_errors()
def report(
    run_folder: Run, anonymous: Annotated[bool, typer.Option("--anonymous", help=STUDY["anonymous"][1])] = False
) -> None:
    """Draw a run's tables, figures and report again from its store."""
    from dfu_ray.report.draw import redraw

    redraw(run_folder, anonymous)
    print(f"Wrote {run_folder / 'report.html'}.")


def main() -> None:
    app()
