"""The report's sentences: the answer, what weakens it, and the methods that ran."""

from collections.abc import Iterator

from dfu_ray.account import Finding
from dfu_ray.report.cells import NAMES, number, p_value, span
from dfu_ray.report.effects import effect_sentences
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.spec import MAJORITY, SEARCHED
from dfu_ray.stats.comparison import paired_tests

_FEW_GROUPS = 30
_METRIC = NAMES[MAIN_METRIC]


def figure_of(view: View, row: str, metric: str) -> str:
    line = view.scores.loc[(row, metric)]
    return f"{number(line['mean'])} (95% interval {span(line)})"


def _verdict(view: View) -> str:
    baseline = view.summary.baseline
    if view.best == baseline:
        return "It is the baseline itself: no other model beats it."
    test = view.tests.set_index("row").loc[view.best]
    evidence = (
        f"{_METRIC} {test['difference']:+.3f}; Holm-adjusted p "
        f"{'' if test['p_holm'] < 0.001 else '= '}{p_value(test['p_holm'])}"
    )
    if test["p_holm"] < 0.05 and test["difference"] > 0:
        return f"It beats the baseline, {baseline}, by more than chance explains ({evidence})."
    return f"This data does not show that it truly beats the baseline, {baseline} ({evidence})."


def answer(view: View) -> list[str]:
    best, exported = view.best, view.summary.model and view.summary.model.row
    floor = number(view.scores.loc[(MAJORITY, "accuracy"), "mean"])
    sentences = [
        f"The best model by {_METRIC} is {best}, with {figure_of(view, best, MAIN_METRIC)} on held-out groups. "
        f"Its accuracy is {figure_of(view, best, 'accuracy')}; always naming the commonest class gives {floor}.",
        _verdict(view),
    ]
    if not exported:
        sentences.append("No model was exported, since no row could be stored.")
    elif len(view.rows("model")) > 1:
        own = "" if exported == best else f", with {_METRIC} {figure_of(view, exported, MAIN_METRIC)}"
        how = "without looking at these scores" if exported.startswith(SEARCHED) else "by its log-loss on this data"
        sentences.append(
            f"The best of {len(view.rows('model'))} rows is partly the luckiest. The exported model was chosen "
            f"{how}: it is {exported}{own}."
        )
    return [*sentences, *effect_sentences(view)]


def _covariate_findings(view: View) -> Iterator[Finding]:
    """What the rows with covariates score, unless that is chance."""
    tests = paired_tests(view.by_row, view.rows("covariates"), view.best, MAIN_METRIC)
    for test in tests.itertuples():
        if view.scores.loc[(test.row, MAIN_METRIC), "ci_low"] > 0.5:
            verdict = "This data does not show that the best model does better."
            if test.p < 0.05:
                verdict = "That beats the best model." if test.difference > 0 else "The best model does better."
            text = f"The row {test.row} has an {_METRIC} of {figure_of(view, test.row, MAIN_METRIC)}. {verdict}"
            yield Finding("shortcut", text)


def cautions(view: View) -> list[str]:
    """What weakens the answer, the gravest first."""
    findings = [*view.data.findings, *(Finding("run", notice) for notice in view.summary.notices)]
    groups = view.folds.groupby("label")["group"].nunique()
    if groups.min() < _FEW_GROUPS:
        findings.append(
            Finding("size", f"The class {groups.idxmin()} has only {groups.min()} groups, so the figures are unsteady.")
        )
    if view.scores.loc[(view.best, MAIN_METRIC), "ci_low"] <= 0.5:
        findings.append(Finding("chance", f"The best model's interval includes an {_METRIC} of 0.5, which is chance."))
    findings += _covariate_findings(view)
    if added := [name for name, row in view.summary.rows.items() if row.added]:
        text = (
            f"The predictions of {', '.join(added)} were made elsewhere. dfu-ray cannot tell whether they "
            "were held out."
        )
        findings.append(Finding("added", text, serious=False))
    if view.rows("leaky"):
        findings.append(
            Finding("leak", "Rows marked leaky saw their test subjects while choosing features. They are not results.")
        )
    findings.sort(
        key=lambda finding: (
            finding.topic not in ("synthetic", "run", "groups") or not finding.serious,
            not finding.serious,
        )
    )
    return [finding.text if view.anonymous else str(finding) for finding in findings]


def _search_methods(view: View) -> str:
    trials, settings = view.trials[view.trials["row"] == SEARCHED], view.summary.settings
    if trials.empty:
        return ""
    varied = [name for name in view.summary.searched_settings if trials[name].nunique() > 1]
    states = ", ".join(f"{count} {state}" for state, count in trials["state"].value_counts().items())
    most = settings.ensemble
    winner = f"the mean of up to {most} trials, picked one by one for that log-loss," if most > 1 else "the winner"
    return (
        f"For the row {SEARCHED}, Ray Tune ran {trials['trial'].max()} trials of Optuna's TPE sampler "
        "inside each outer "
        f"training set, and as many on all the data ({states}), in rounds of {settings.round_size}. They varied "
        f"{', '.join(varied) or 'nothing'}, minimised the calibrated inner log-loss, and were pruned fold by fold "
        f"against earlier rounds. Each outer fold was scored by {winner} of the search that never saw it."
    )


def methods(view: View) -> str:
    data, summary, settings = view.data, view.summary, view.summary.settings
    counts = ", ".join(f"{name}: {count}" for name, count in data.counts.items())
    encoders = ", ".join(
        f"{name} at {one.side} px{one.number_format and f' in {one.number_format}'} (weights {one.checksum[:8]})"
        for name, one in summary.encoders.items()
    )
    decision = "the most probable class"
    if settings.sensitivity:
        decision = f"positive from the probability that gave a sensitivity of {settings.sensitivity:g} on those scores"
    elif "balanced" in summary.searched_settings.get("calibration", ()):
        decision += " (in the search, as if the classes were equally common)"
    tuned = any(row.finetuned for row in summary.rows.values())
    tuned |= any(summary.searched_settings.get("finetune", ()))
    sentences = [
        f"We studied {data.samples} {'samples' if data.kind == 'table' else data.kind} ({counts}) in "
        f"{data.groups} groups (grouping: {data.grouping or 'none'}).",
        encoders and f"Pictures were encoded by frozen timm models: {encoders}.",
        summary.workers and f"The workers were {summary.workers}.",
        tuned and "Where a recipe says so, the encoder's last blocks were then tuned on each split's training samples.",
        data.kind == "thermograms" and f"Temperature features used the pixels above {settings.min_temperature:g} °C.",
        f"All rows shared {view.folds['fold'].nunique()} outer folds, none of which divided a group.",
        "Except in rows marked leaky, imputation" if view.rows("leaky") else "Imputation",
        "and any pruning, scaling, feature selection and SMOTE were fitted on training samples only.",
        (
            f"Probabilities were calibrated on the held-out scores of {summary.inner_folds} inner folds, and a "
            f"sample was called {decision}."
        ),
        _search_methods(view),
        "Metrics were computed in each fold and averaged. Intervals and paired tests rest on the sampling variance "
        "between groups (DeLong's for the AUC), doubled because the folds share their training data. Intervals for "
        "shares are Wilson's. Tests against the baseline also allow for variation between folds, and have Holm's "
        "adjustment.",
        f"The seed was {settings.seed} and the data's fingerprint {data.fingerprint}.",
        f"Software: {', '.join(f'{name} {version}' for name, version in summary.versions.items())}.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)
