"""From a document to plain sentences and back. Nothing here knows a model.

A reader in `formats` cuts a document into passages. `draft` takes their markup off and cuts them into sentences, and
puts the markup on the translations. `spans` says what in a sentence is no word, and so must pass unchanged.
"""
