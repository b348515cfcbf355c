"""The methods that ran, as a paragraph for a paper."""

from dfu_ray.report.names import HEADS, SELECTORS, and_list, setting_in_words, short_names
from dfu_ray.report.view import View
from dfu_ray.spec import SEARCHED, SEARCHED_CKB

_FORMATS = {"int8": "8-bit integers", "bfloat16": "bfloat16", "float32": "32-bit floating point"}


def _data(view: View) -> list[str]:
    data, encoders = view.data, view.summary.encoders
    counts = and_list([f"{count} {name}" for name, count in data.counts.items()])
    names = short_names(list(encoders))
    each = [
        f"{names[label]} at {one.side} pixels" + (f" in {_FORMATS[one.number_format]}" if one.number_format else "")
        for label, one in encoders.items()
    ]
    tuned = any(row.finetuned for row in view.summary.rows.values()) or any(
        view.summary.searched_settings.get("finetune", ())
    )
    grouped = data.grouping and data.groups < data.samples
    return [
        f"We studied {data.samples} {'samples' if data.kind == 'table' else data.kind} ({counts}) in {data.groups} "
        + (f"groups, which came from {data.grouping}." if grouped else "groups of one sample each."),
        "The classes were treated as ordered grades." * data.ordered,
        f"Pictures were encoded by frozen pretrained networks: {and_list(each)}." * bool(each),
        "In some models, the encoder's last blocks were then tuned on the training samples." * tuned,
        f"Temperature features used the pixels above {view.summary.settings.min_temperature:g} °C."
        * (data.kind == "thermograms"),
    ]


def _design(view: View) -> list[str]:
    summary, settings, folds = view.summary, view.summary.settings, view.samples["fold"].nunique()
    heads = [*(row.head for row in summary.rows.values() if row.head), *summary.searched_settings.get("head", ())]
    design = f"{folds}-fold cross-validation, stratified by class" + f" and repeated {settings.repeats} times" * (
        settings.repeats > 1
    )
    if settings.leave_site_out:
        design = f"leave-one-site-out cross-validation, with each of the {folds} sites held out in turn"
    decision = "the most probable class"
    if settings.sensitivity:
        decision = f"positive from the probability that gave a sensitivity of {settings.sensitivity:g} on those folds"
    elif summary.rows[view.featured].balanced:
        decision += ", taking the classes as equally common"
    return [
        f"The classifiers were {and_list([HEADS.get(one, one) for one in dict.fromkeys(heads)])}." * bool(heads),
        f"All models were compared on the same folds of {design}, and no group was divided between folds.",
        ("Except in the rows marked leaky, imputation" if view.rows("leaky") else "Imputation")
        + " and any scaling, feature selection and oversampling were fitted on training samples only.",
        f"Probabilities were calibrated on inner folds of each training set, and a sample was called {decision}.",
        "To test what is added to the covariates, a logistic regression on them was joined to the model, at weights "
        "learnt on the inner folds." * bool(summary.joint),
    ]


def _search(view: View) -> list[str]:
    trials, summary = view.trials[view.trials["row"] == SEARCHED], view.summary
    if trials.empty:
        return []
    varied = [setting_in_words(name) for name in summary.searched_settings if trials[name].nunique() > 1]
    selectors = [SELECTORS.get(one, one) for one in summary.searched_settings.get("selector", ()) if one != "none"]
    winner = f"mean of up to {summary.settings.ensemble} trials" if summary.settings.ensemble > 1 else "best trial"
    return [
        f"Inside each outer training set, a nested search ran {trials['trial'].max()} trials (Optuna's tree-structured "
        f"Parzen estimator, in Ray Tune) to minimise the calibrated log-loss over {summary.inner_folds} inner folds, "
        "and stopped poor trials early.",
        f"It varied {and_list(list(dict.fromkeys(varied)))}." * bool(varied),
        f"The feature selectors were {and_list(selectors)}." * bool(selectors),
        f"Each outer fold was scored by the {winner} of the search that never saw it"
        + ", or by the search's first recipe where the gain over that was within noise"
        * ("effects" in view.results.tables)
        + ".",
        "The class-knowledge-bank trials were also scored as a search of their own." * (SEARCHED_CKB in summary.rows),
        "The effect of a setting was measured on the outer folds with models that differed in it alone, with "
        "Bonferroni intervals." * ("effects" in view.results.tables),
    ]


def methods(view: View) -> str:
    software = [f"{name} {view.summary.versions[name]}" for name in ("dfu-ray", "scikit-learn", "torch", "timm")]
    sentences = [
        *_data(view),
        *_design(view),
        *_search(view),
        "The main metric was the area under the ROC curve (AUC)"
        + ", averaged over the classes, each against the rest" * (view.data.positive is None)
        + ", with quadratic-weighted kappa for the grades" * view.data.ordered
        + ".",
        "Metrics were computed in each fold and averaged"
        + ", except the calibration slope and intercept, for which the folds were pooled" * bool(view.data.positive)
        + ".",
        "The 95% intervals and the paired tests used the sampling variance between groups (DeLong's for the AUC), "
        "doubled because the folds share their training data, and Wilson's interval for shares.",
        "Tests against the baseline also allowed for variation between folds, and had Holm's adjustment.",
        f"The analysis used {and_list(software)}, with the random seed {view.summary.settings.seed}.",
    ]
    return " ".join(filter(None, sentences))


def provenance(view: View) -> str:
    summary = view.summary
    weights = [f"{name} ({one.checksum[:8]})" for name, one in summary.encoders.items()]
    sentences = [
        f"The exported model's exact recipe is {summary.model.recipe}." if summary.model else "",
        f"The banks' gallery and TensorBoard's projector show training samples in {summary.space_of}."
        * bool(summary.space_of),
        f"The data's fingerprint is {view.data.fingerprint}.",
        f"The weights' checksums begin: {', '.join(weights)}." * bool(weights),
        f"Workers: {summary.workers}." * bool(summary.workers),
        f"Software: {', '.join(f'{name} {version}' for name, version in summary.versions.items())}.",
    ]
    return " ".join(filter(None, sentences))
