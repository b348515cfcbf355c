"""The exported model: making it, storing it, and using it on new samples."""
