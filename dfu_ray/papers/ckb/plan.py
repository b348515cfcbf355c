"""The CKB paper's Tables 1 and 2: its 19 rows, then the nested search over the same encoders."""

from dfu_ray.encoders.encoder import Encoder
from dfu_ray.encoders.encoding import picture_encoders
from dfu_ray.encoders.weights import WeightsUnavailable
from dfu_ray.errors import InputError
from dfu_ray.papers.ckb.search import default_space, papers_row
from dfu_ray.search.defaults import known_settings
from dfu_ray.search.space import SearchPlan
from dfu_ray.spec import SEARCHED
from dfu_ray.study.plan import Plan, Request

#: The paper's name for each row with the baseline head, and its timm model. MoCo needs the user's checkpoint.
BASELINES = {
    **{f"ResNet-{depth}": f"resnet{depth}.tv_in1k" for depth in (18, 50, 101, 152)},
    **{f"RegNetY-{size}GF": f"regnety_{size * 10:03}.pycls_in1k" for size in (4, 8, 16)},
    **{f"EfficientNet-B{size}": f"tf_efficientnet_b{size}.aa_in1k" for size in (0, 2, 4, 6, 7)},
    "MoCo": "resnet50",
    "DeiT-S": "deit_small_patch16_224.fb_in1k",
    "DeiT-B": "deit_base_patch16_224.fb_in1k",
    "DeiT-S-D": "deit_small_distilled_patch16_224.fb_in1k",
    "DeiT-B-D": "deit_base_distilled_patch16_224.fb_in1k",
}
WITH_CKB = ("DeiT-S-D", "DeiT-B-D")
_NO_MOCO = "MoCo's weights are not on the model hub. Give its checkpoint with --moco PATH."


def _lacking(encoder: Encoder) -> str | None:
    try:
        picture_encoders(encoder.parts)
    except WeightsUnavailable as error:
        return str(error)
    return None


def plan(request: Request) -> Plan:
    spec, known = request.spec, request.catalogue.encoders
    if request.data.kind == "table":
        raise InputError(
            "The CKB paper's tables compare image encoders. For a feature table, use the preset ckb_search."
        )
    if spec.encoders and spec.moco:
        raise InputError("With --encoders there is no MoCo row. Name it among them, as resnet50=PATH.")
    if spec.encoders:
        encoders = {label: label for label in request.encoders([])}
    else:
        encoders = BASELINES | ({"MoCo": known[f"resnet50={spec.moco}"].label} if spec.moco else {})
    reasons = {
        name: _NO_MOCO if name == "MoCo" and not spec.moco else _lacking(known[one]) for name, one in encoders.items()
    }
    if all(reasons.values()):
        raise InputError(f"No row's weights can be had. {next(iter(reasons.values()))}")
    sources = {name: (name, "mlp") for name in encoders}
    sources |= {f"CKB-{name}": (name, "ckb") for name in (encoders if spec.encoders else WITH_CKB)}
    return Plan(
        [encoder for name, encoder in encoders.items() if not reasons[name]],
        {row: papers_row(encoders[name], head, request) for row, (name, head) in sources.items() if not reasons[name]},
        {SEARCHED: SearchPlan(default_space(request.data))},
        known=known_settings("photographs"),
        unavailable={row: reason for row, (name, _) in sources.items() if (reason := reasons[name])},
        order=list(sources),
    )
