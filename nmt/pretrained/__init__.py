"""Translators that others trained and published on Hugging Face: Marian (OPUS-MT), T5, M2M100 and NLLB."""
