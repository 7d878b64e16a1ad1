"""From files and hubs to sentence pairs: formats, splits, the cleaning rules and the corpus report."""
