"""Reading datasets, auditing them, and splitting them into folds."""
