"""A reader for each way in which a corpus is stored."""
