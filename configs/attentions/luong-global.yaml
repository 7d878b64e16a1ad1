# What comes with Luong's global attention, over these presets.
iwslt15: &structural
  model: {score: structural}
news-commentary: *structural
