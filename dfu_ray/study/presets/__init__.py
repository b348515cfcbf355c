"""Ready-made studies. Each gives a `Plan` from the settings, the data, and whether the workers have GPUs."""

from dfu_ray.study.presets import ckb_search, ckb_tables, thermogram_ranking

PRESETS = {
    "ckb_search": ckb_search.plan,
    "ckb_tables": ckb_tables.plan,
    "thermogram_ranking": thermogram_ranking.plan,
}
