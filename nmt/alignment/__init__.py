"""Word links from attention, gold links, the alignment error, and the report of `nmt align`."""
