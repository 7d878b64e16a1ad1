"""Beam search and sampling, and the `Translator`, which uses them to translate text."""
