"""Tables, figures, the HTML report and TensorBoard logs, all drawn from stored results."""
