# What comes with Luong's global attention, over these presets.
iwslt15: &structural
  model: {score: structural}
multi30k: *structural
news-commentary: *structural
large: *structural
