"""The encoder-decoder: its plain definition, and faster arithmetic beside it."""
