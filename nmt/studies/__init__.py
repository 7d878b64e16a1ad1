"""Studies, as `nmt reproduce` runs them: variants of one config, trained on equal terms and compared."""
