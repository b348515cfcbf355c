"""Who was studied: each variable in each class, and how often it is missing."""

import pandas as pd

ALL = "(all)"
_MOST_LEVELS = 8


def _of_class(variables: pd.DataFrame, levels: dict[str, pd.Index]) -> pd.DataFrame:
    numbers = variables.select_dtypes("number")
    quartiles = numbers.quantile([0.5, 0.25, 0.75]).set_axis(["median", "q1", "q3"]).T
    parts = [quartiles.assign(level="", mean=numbers.mean(), sd=numbers.std()).reset_index(names="variable")]
    for name, shown in levels.items():
        counts = variables[name].where(variables[name].isin(shown) | variables[name].isna(), "(other)").value_counts()
        counts = counts.reindex(shown, fill_value=0)
        parts.append(
            pd.DataFrame(
                {
                    "variable": name,
                    "level": shown,
                    "count": counts.to_numpy(),
                    "share": counts.to_numpy() / max(counts.sum(), 1),
                }
            )
        )
    lines = pd.concat(parts, ignore_index=True)
    return lines.assign(samples=len(variables), missing=lines["variable"].map(variables.isna().sum()))


def participants(variables: pd.DataFrame, labels: pd.Series, groups: pd.Series, classes: list[str]) -> pd.DataFrame:
    """A measurement has a line for each class, and a category one for each class and level."""
    levels = {}
    for name, cells in variables.select_dtypes(exclude="number").items():
        common = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        levels[name] = common if len(common) <= _MOST_LEVELS else pd.Index([*common[: _MOST_LEVELS - 1], "(other)"])
    parts = []
    for name in (*classes, None):
        own = (labels == name).to_numpy() | (name is None)
        count = {"variable": "groups", "level": "", "count": groups[own].nunique(), "samples": own.sum(), "missing": 0}
        parts.append(
            pd.concat([pd.DataFrame([count]), _of_class(variables[own], levels)]).assign(**{"class": name or ALL})
        )
    columns = ["variable", "level", "class", "samples", "missing", "count", "share", "median", "q1", "q3", "mean", "sd"]
    return pd.concat(parts, ignore_index=True).reindex(columns=columns).astype(dict.fromkeys(columns[5:], float))
