"""The run folder: stored stages, results, and the files made from them."""
