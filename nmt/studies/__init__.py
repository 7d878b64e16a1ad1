"""Studies: variants of one config, trained on equal terms and compared."""
