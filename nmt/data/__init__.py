"""Corpora, the vocabulary, the token store and batches."""
