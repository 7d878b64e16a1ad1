# The local-p (general) model of Luong, Pham and Manning 2015, table 1. With --attention none, their baseline.
# It differs from the paper in these ways:
# - 50,000 shared subwords, not 50,000 words a language, so no unknown word needs replacing and D counts subwords.
# - The rate falls linearly over the last 4 of 12 epochs; the paper halves it in each of them.
# - The decoder starts from a projection of the encoder's final states, and weights from our initialisation.
# - A batch is 3,600 target tokens, which is about 128 sentences.
data:
  sources: [wmt14]
  langs: en-de
  max_length: 50
  vocabulary_size: 50000
model:
  attention: luong-local-p
  score: general
  embedding_size: 1000
  hidden_size: 1000
  layers: 4
  bidirectional: false
  reverse_source: true
  feed_summary: false
  window: 10
  tie_embeddings: false
  dropout: 0.2
training:
  epochs: 12
  batch_tokens: 3600
  optimizer: sgd
  learning_rate: 1.0
  warmup: 0.0
  decay: 0.333
  clip_norm: 5.0
  normalize_by: sentences
  label_smoothing: 0.0
  validations: 48
