"""From sentence pairs to batches: the vocabulary and its marks, and the token store."""
