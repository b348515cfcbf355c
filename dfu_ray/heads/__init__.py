"""Classifiers on features, as scikit-learn estimators. `spec.HEADS` registers them."""
