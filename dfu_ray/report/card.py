"""The model card."""

from dfu_ray.report.cells import NAMES
from dfu_ray.report.prose import cautions, covariate_conclusion, figure_of
from dfu_ray.report.tables import as_markdown
from dfu_ray.report.view import View
from dfu_ray.store.results import ModelSummary


def model_card(view: View, model: ModelSummary) -> str:
    """It names no patient, since the model's folder is made to be handed on."""
    data = view.data
    rule = "the most probable class"
    if model.threshold is not None:
        rule = (
            f"{data.positive} from a probability of {model.threshold:.4g}, set on inner folds for a "
            f"sensitivity of {view.summary.settings.sensitivity:g}"
        )
    private = (
        "It holds patients' data: the head that you chose keeps training samples' features, or points close to them. "
        "Share it only as you would those."
        if model.holds_samples
        else "It holds learnt weights, the features' means and main directions, and a "
        "hash of each training sample, but no sample's picture or features."
    )
    sections = {
        "Model": [
            f"Takes {data.kind}; predicts {', '.join(data.classes)}.",
            *[f"It is {words}." for words in [view.summary.rows[model.row].words] if words],
            f"Pipeline: {model.recipe}.",
            f"Decision: {rule}.",
            f"Fitted on all {data.samples} samples in {data.groups} groups, fingerprint {data.fingerprint}.",
            f"Made by dfu-ray {view.summary.versions['dfu-ray']}.",
        ],
        f"Cross-validated figures of the row {as_markdown(model.row)}": [
            f"{NAMES[metric]}: {figure_of(view, model.row, metric)}" for metric in view.estimates(model.row)
        ],
        "Limits": [
            "Its probabilities assume "
            + ("equally common classes." if model.balanced else "the class shares of the training data."),
            "Other clinics, cameras and skin tones may give other figures. Measure them with dfu-ray evaluate.",
            *filter(None, [covariate_conclusion(view)]),
            *cautions(View(view.results, hide_patients=True)),
        ],
        "Privacy": [private],
    }
    parts = ["# Model card", "**For research, not for diagnosis.** This model is not a medical device."]
    for title, lines in sections.items():
        parts += [f"## {title}", "\n".join(f"- {as_markdown(line)}" for line in lines)]
    return "\n\n".join(parts) + "\n"
