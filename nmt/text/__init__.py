"""Turns a document into plain sentences, and their translations back into a document. Nothing here uses a model.

A reader in `formats` cuts a document into *passages*, such as paragraphs and headings. `draft` takes a passage's markup
off, cuts it into sentences, and later puts the markup on the translations. An *object*, such as inline code, is
replaced meanwhile by a *stand-in*: one private-use character. `spans` finds the *spans* of a sentence: numbers,
addresses and whatever else must be copied and not translated.
"""
