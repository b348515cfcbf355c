"""Feature Ranking by Variational Dropout for Classification Using Thermograms from Diabetic Foot Ulcers."""
