"""Search spaces, and the searches over them, in rounds and with pruning."""
