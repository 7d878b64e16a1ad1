# What comes with Bahdanau's attention, over these presets. The other attentions keep their own scores there.
wmt14-en-de: &rnmt-plus
  model: {score: multi-head, heads: 4}
wmt14-en-fr: *rnmt-plus
