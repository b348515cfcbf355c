"""Short names for encoders, heads and selectors, as a paper would write them. The recipes keep the exact ones."""

import re
from collections.abc import Callable, Sequence

from dfu_ray.spec import Recipe

_SIZES = {"tiny": "Ti", "small": "S", "base": "B", "large": "L"}
_FAMILIES: dict[str, Callable[..., str]] = {
    r"vit_(\w+)_patch\d+_(reg4_)?dino(v\d)": lambda size, registers, version: (
        f"DINO{version}-{size}" + " with registers" * bool(registers)
    ),
    r"deit_(tiny|small|base)_(distilled_)?patch16_224": lambda size, distilled: (
        f"DeiT-{_SIZES[size]}" + "-D" * bool(distilled)
    ),
    r"resnet(\d+)": lambda depth: f"ResNet-{depth}",
    r"(?:tf_)?efficientnet_b(\d)": lambda size: f"EfficientNet-B{size}",
}
_MODEL = re.compile(rf"(?<![\w/.=-])(?P<model>{'|'.join(_FAMILIES)})(?:\.\w+)?(?P<options>(?::\w+)*)(?![\w=.:-])")
HEADS = {
    "ckb": "a class-knowledge-bank (CKB) head",
    "mlp": "a multilayer perceptron (MLP)",
    "logistic": "logistic regression",
    "svm": "a support vector machine (SVM)",
    "ordinal": "an ordinal support vector machine",
    "boosting": "gradient boosting",
}
_FEATURES = {
    "columns": "the table's columns",
    "covariates": "the covariates",
    "angiosomes": "the temperature statistics of the soles' regions",
    "patterns": "the pattern of heat over the soles",
    "angiosomes+patterns": "the soles' temperature statistics and pattern of heat",
    "reference-ten": "ten temperature statistics from an earlier study",
}
_SETTINGS = {
    "selector": "the feature selector",
    "threshold": "the selector's threshold",
    "top_k": "the number of features",
    "smote": "oversampling (SMOTE)",
    "head": "the classifier",
    "finetune": "the number of tuned blocks",
    "C": "the strength of regularisation",
    "gamma": "the kernel's width",
    "relative_gamma": "the kernel's width",
    "lr": "the learning rate",
    "pooling": "the pooling of a bank's units",
}
SELECTORS = {
    "correlation": "correlation pruning",
    "lasso": "LASSO",
    "forest": "random forest",
    "concrete": "concrete dropout",
    "variational": "variational dropout",
    "consensus": "the consensus",
}


def _short(found: re.Match[str]) -> str:
    name = next(
        words(*parts.groups()) for family, words in _FAMILIES.items() if (parts := re.fullmatch(family, found["model"]))
    )
    options = found["options"].split(":")[1:]
    return f"{name} ({', '.join(options)})" if options else name


def short_names(texts: list[str]) -> dict[str, str]:
    """Each text with the well-known encoders in it shortened, unless two texts would then read the same."""
    short = {text: re.sub(r"(?<=\))\+|\+(?=[A-Z])", " and ", _MODEL.sub(_short, text)) for text in texts}
    short = {text: one if _MODEL.search(text) else text for text, one in short.items()}
    names = list(short.values())
    return {text: one if names.count(one) == 1 else text for text, one in short.items()}


def and_list(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def setting_in_words(name: str) -> str:
    return _SETTINGS.get(own := name.rpartition(".")[2], f"the {own.replace('_', ' ')}")


def _recipe_in_words(recipe: Recipe) -> str:
    encoder = str(recipe.encoder)
    features = (
        _FEATURES.get(encoder) or f"{'fine-tuned ' * bool(recipe.finetune)}{short_names([encoder])[encoder]} features"
    )
    selected = f", selected by {SELECTORS.get(recipe.selector, recipe.selector)}" * (recipe.selector != "none")
    return (
        f"{HEADS.get(recipe.head, recipe.head)} on {features}{selected}" + ", with the covariates" * recipe.covariates
    )


def in_words(recipes: Sequence[Recipe]) -> str:
    """A model as a phrase, without its settings."""
    each = list(dict.fromkeys(map(_recipe_in_words, recipes)))
    return f"the mean of {len(recipes)} models ({'; '.join(each)})" if len(recipes) > 1 else each[0]
