"""The `dfu-ray` command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dfu_ray import __version__
from dfu_ray.cli.console import closing_lines, plain_errors, show, show_comparison
from dfu_ray.cli.options import COLUMNS, FEET, FOLDS, LABELS, SAMPLES, STUDY, preset_flags, with_flags
from dfu_ray.cli.scripts import new_app
from dfu_ray.registry import PRESETS

app = new_app("Find which model really works on wound photographs or foot thermograms.")
app.info.no_args_is_help = True

Data = Annotated[Path, typer.Argument(help="A folder, a manifest or a feature table.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A study's run folder.")]
CsvOut = Annotated[Path, typer.Option(help="The CSV file to write.")]
FolderOut = Annotated[Path, typer.Option(help="The folder to write.")]
_PRESET = (str, f"The ready-made study: {', '.join(PRESETS)}. With --help, it adds that study's own flags.")
_ASKED = next((name for name in PRESETS if any(word.endswith(name) for word in sys.argv)), None)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dfu-ray {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
@with_flags({"preset": _PRESET} | STUDY | preset_flags(_ASKED))
@plain_errors()
def run(file: Annotated[Path | None, typer.Argument(help="A study file in TOML.")] = None, **settings: Any) -> None:
    """Run a study. Flags replace the file's settings; without a file or a preset it is the CKB search."""
    from dfu_ray.study import Study

    closing_lines((Study.from_file(file, **settings) if file else Study(**settings)).run())


@app.command()
@with_flags(LABELS | COLUMNS | FOLDS | FEET)
@plain_errors()
def check(
    data: Annotated[list[Path], typer.Argument(help="A folder, a manifest or a feature table; several are pooled.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **settings: Any,
) -> None:
    """Say what was read and what was not: samples, classes, groups, copies and problems."""
    from dfu_ray.data import cohort
    from dfu_ray.data.tasks import label_tasks, naming
    from dfu_ray.spec import StudySpec

    found = {}
    for task, spec in label_tasks(StudySpec(data=tuple(data), **settings)).items():
        with naming(task):
            found[task] = cohort.audit(spec)
    facts = {task: cohort.as_json(one) for task, one in found.items()}
    texts = (f"Task: {task}\n" * bool(task) + cohort.as_text(one) for task, one in found.items())
    print(json.dumps(facts.get("", {"tasks": facts}), indent=2, ensure_ascii=False) if as_json else "\n\n".join(texts))
    if any(one.problems for one in found.values()):
        raise typer.Exit(1)


@app.command()
@with_flags({name: flag for name, flag in (LABELS | COLUMNS | FEET).items() if name != "group_by"})
@plain_errors()
def features(
    data: Data,
    out: CsvOut,
    encoder: Annotated[str | None, typer.Option(help="A timm model. Thermograms and tables need none.")] = None,
    **settings: Any,
) -> None:
    """Write the feature matrix."""
    from dfu_ray.model.tables import write_features

    read, count = write_features(data, encoder, out, **settings)
    print(*read.notes(), f"Wrote {count} features of {len(read)} samples to {out}.", sep="\n")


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
    from dfu_ray.model.tables import write_predictions

    print(*write_predictions(run_folder, data, out, submission, **settings), sep="\n")


@app.command()
@with_flags(SAMPLES)
@plain_errors()
def explain(
    run_folder: Run,
    data: Data,
    out: FolderOut,
    label: Annotated[str | None, typer.Option(help="The class to explain; by default the predicted one.")] = None,
    **settings: Any,
) -> None:
    """Show where in each picture, or in which features, a run's model finds its evidence."""
    from dfu_ray.model.explain import explain

    print(*explain(run_folder, data, out, label, **settings), sep="\n")


@app.command()
@with_flags(LABELS | {name: STUDY[name] for name in ("covariates", "prevalence", "anonymous")})
@plain_errors()
def evaluate(run_folder: Run, data: Data, out: FolderOut, **settings: Any) -> None:
    """Score a run's model on a labelled set from elsewhere."""
    from dfu_ray.model.evaluate import evaluate

    table, notes = evaluate(run_folder, data, out, **settings)
    for note in notes:
        print(note)
    show(table)
    print(f"Wrote {out / 'report.html'}, and its tables in {out / 'tables'}.")


@app.command()
@plain_errors()
def compare(
    run_folder: Run,
    file: Annotated[Path, typer.Argument(help="Held-out predictions on the run's folds: sample, and each p_<class>.")],
    name: Annotated[str, typer.Option(help="The name of the new row.")],
) -> None:
    """Add predictions that were made elsewhere to a run's tables, tests and report."""
    from dfu_ray.report.draw import redraw_with

    show_comparison(redraw_with(run_folder, file, name))
    print(f"Wrote {run_folder / 'report.html'}.")


@app.command()
@plain_errors()
def report(
    run_folder: Run, anonymous: Annotated[bool, typer.Option("--anonymous", help=STUDY["anonymous"][1])] = False
) -> None:
    """Draw a run's tables, figures and report again from its store."""
    from dfu_ray.report.draw import redraw

    redraw(run_folder, anonymous)
    print(f"Wrote {run_folder / 'report.html'}.")
