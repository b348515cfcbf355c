"""Classification of Diabetic Foot Ulcers Using Class Knowledge Banks."""
