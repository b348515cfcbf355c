"""The CKB paper's Tables 1 and 2: its 19 rows, then the nested search over the same encoders."""

from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders.features import parts_of, short_name
from dfu_ray.encoders.table import image_encoders
from dfu_ray.errors import InputError
from dfu_ray.spec import SEARCHED, StudySpec
from dfu_ray.study.plan import Plan
from dfu_ray.study.presets.ckb_search import SPACE, known_settings, papers_row
from dfu_ray.study.space import SearchPlan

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


def _lacking(encoder: str) -> str | None:
    from dfu_ray.encoders.weights import WeightsUnavailable

    try:
        image_encoders(parts_of(encoder))
    except WeightsUnavailable as error:
        return str(error)
    return None


def plan(spec: StudySpec, data: Dataset, gpu: bool) -> Plan:
    if data.kind == "table":
        raise InputError("The CKB paper's tables compare image encoders. For a feature table, use ckb_search.py.")
    if spec.encoders:
        encoders = {short_name(encoder): encoder for encoder in spec.encoders}
        reasons = {name: _lacking(encoder) for name, encoder in encoders.items()}
    else:
        encoders = BASELINES | {"MoCo": f"resnet50={spec.moco}"}
        reasons = {name: _lacking(one) if spec.moco or name != "MoCo" else _NO_MOCO for name, one in encoders.items()}
    if all(reasons.values()):
        raise InputError(f"No row's weights can be had. {next(iter(reasons.values()))}")
    sources = {name: (name, "mlp") for name in encoders}
    sources |= {f"CKB-{name}": (name, "ckb") for name in (encoders if spec.encoders else WITH_CKB)}
    return Plan(
        [encoder for name, encoder in encoders.items() if not reasons[name]],
        {row: papers_row(encoders[name], head, data) for row, (name, head) in sources.items() if not reasons[name]},
        {SEARCHED: SearchPlan(SPACE)},
        families={row: row.partition("-")[0] for row in sources},
        known=known_settings("photographs"),
        unavailable={row: reason for row, (name, _) in sources.items() if (reason := reasons[name])},
        order=list(sources),
    )
