"""Feature selectors, as scikit-learn transformers. `spec.SELECTORS` registers them."""
