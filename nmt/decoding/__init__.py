"""Search, and the Translator that turns text into text."""
