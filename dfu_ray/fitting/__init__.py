"""From a recipe to a fitted, calibrated pipeline."""
