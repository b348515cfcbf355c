"""The report's first sentences: the answer, what to use, and what weakens it."""

from dfu_ray.account import Finding
from dfu_ray.report.cells import NAMES, number, p_value, signed, span
from dfu_ray.report.covariate_tables import at_similar_age
from dfu_ray.report.effects import effect_sentences
from dfu_ray.report.learning import learning_sentence
from dfu_ray.report.names import and_list
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.spec import MAJORITY, SEARCHED
from dfu_ray.stats.comparison import paired_tests

_FEW_GROUPS = 30
_METRIC = NAMES[MAIN_METRIC]
SOURCES = {"photographs": "the pictures", "thermograms": "the thermograms", "table": "the table's features"}


def figure_of(view: View, row: str, metric: str) -> str:
    line = view.scores.loc[(row, metric)]
    return f"{number(line['mean'])} (95% interval {span(line)})"


def _in_words(view: View, row: str) -> str:
    words = view.summary.rows[row].words
    return f"{words} (the row “{view.names[row]}”)" if words else f"the row “{view.names[row]}”"


def _verdict(view: View) -> str:
    if view.best == view.summary.baseline:
        return "It is the baseline itself: no other model beats it."
    test, baseline = view.tests.set_index("row").loc[view.best], view.names[view.summary.baseline]
    evidence = (
        f"{_METRIC} {test['difference']:+.3f}; Holm-adjusted p "
        f"{'' if test['p_holm'] < 0.001 else '= '}{p_value(test['p_holm'])}"
    )
    if test["p_holm"] < 0.05 and test["difference"] > 0:
        return f"It beats the baseline, {baseline}, by more than chance explains ({evidence})."
    return f"This data does not show that it truly beats the baseline, {baseline} ({evidence})."


def _exported(view: View) -> str:
    if not (exported := view.summary.model and view.summary.model.row):
        return "No model was exported, since no row could be stored."
    if (count := len(view.rows("model"))) < 2:
        return ""
    how = "without looking at these scores" if exported.startswith(SEARCHED) else "by its log-loss on this data"
    if exported == view.best:
        return f"It is the exported model, which was chosen {how}."
    return (
        f"The best of {count} rows is partly the luckiest. The exported model, which the rest of the report describes, "
        f"was chosen {how}: {_in_words(view, exported)}, with an {_METRIC} of {figure_of(view, exported, MAIN_METRIC)}."
    )


def answer(view: View) -> list[str]:
    best, floor = view.best, number(view.scores.loc[(MAJORITY, "accuracy"), "mean"])
    first = (
        f"The best model is {_in_words(view, best)}. On held-out groups its {_METRIC} is "
        f"{figure_of(view, best, MAIN_METRIC)} and its accuracy {figure_of(view, best, 'accuracy')}; always naming "
        f"the commonest class gives {floor}."
    )
    if view.data.ordered:
        first += f" Its weighted kappa is {figure_of(view, best, 'kappa')}."
    return list(filter(None, [first, f"{_verdict(view)} {_exported(view)}".strip(), covariate_conclusion(view)]))


def covariate_conclusion(view: View) -> str:
    """Whether the covariates do as well alone, whether the rest adds to them, and what is left at similar ages."""
    joint, model, source = view.summary.joint, view.featured, SOURCES[view.data.kind]
    alone = joint.covariates if joint else next((row for row in view.rows("covariates") if row != model), None)
    sentences = []
    if alone and alone != model:
        test = paired_tests(view.by_row, [alone], model, MAIN_METRIC).iloc[0]
        verdict = "is not shown to do better than"
        if test["p"] < 0.05:
            verdict = "does worse than" if test["difference"] > 0 else "does better than"
        subject = (
            f"{and_list(list(view.results.tables['covariates']))} alone" if joint else f"the row “{view.names[alone]}”"
        )
        sentences += [f"The model {verdict} {subject}, whose {_METRIC} is {figure_of(view, alone, MAIN_METRIC)}."]
    if joint:
        test = view.joint_tests.iloc[0]
        verdict = (
            f"so {source} add to the covariates" if test["ci_low"] > 0 else f"so {source} are not shown to add anything"
        )
        sentences += [f"Adding {source} to the covariates changes the {_METRIC} by {signed(test)}, {verdict}."]
    if (similar := at_similar_age([view.model(model)])) is not None and (line := similar.iloc[0])["pairs"]:
        sentences += [
            f"Among {line['pairs']} pairs of similar age, the model's {_METRIC} is {number(line['auc'])} (95% interval "
            f"{span(line)})."
        ]
    return " ".join(sentences)


def advice(view: View) -> list[str]:
    curve = view.results.tables.get("learning_curve")
    return [*effect_sentences(view), *([] if curve is None else [learning_sentence(curve)])]


def summary(view: View) -> list[str]:
    return [*answer(view), *advice(view)]


def terms(view: View) -> str:
    """The abbreviations of the first screen."""
    heads = {*(row.head for row in view.summary.rows.values()), *view.summary.searched_settings.get("head", ())}
    text = " ".join([*view.rows(), *map(str, heads)]).casefold()
    known = {
        "ckb": "CKB is a class knowledge bank, a head that keeps a bank of learnt units for each class.",
        "mlp": "MLP is a multilayer perceptron, a small neural network.",
        "svm": "SVM is a support vector machine.",
    }
    auc = "AUC is the chance that a sample of a class outscores a sample of another: 0.5 is guessing, and 1 is perfect."
    return " ".join([auc, *(words for name, words in known.items() if name in text)])


def findings_about(view: View, topic: str) -> list[str]:
    return [one.text if view.anonymous else str(one) for one in view.data.findings if one.topic == topic]


def cautions(view: View) -> list[str]:
    """What weakens the answer, the gravest first. What the covariates predict has a conclusion of its own."""
    findings = [one for one in view.data.findings if one.topic != "confounder" or not view.rows("covariates")]
    findings += [Finding("run", notice) for notice in view.summary.notices]
    groups = view.samples.groupby("label")["group"].nunique()
    if groups.min() < _FEW_GROUPS:
        findings.append(
            Finding("size", f"The class {groups.idxmin()} has only {groups.min()} groups, so the figures are unsteady.")
        )
    if view.scores.loc[(view.best, MAIN_METRIC), "ci_low"] <= 0.5:
        findings.append(Finding("chance", f"The best model's interval includes an {_METRIC} of 0.5, which is chance."))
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
