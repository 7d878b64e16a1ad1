"""`nmt lm`: language models, as a second task for the one training loop."""
