# The local-p (general) model of Luong, Pham and Manning 2015, table 1. With --attention none, it is their baseline with a
# reversed source and dropout. This preset differs from the paper in these ways:
# - It has 50,000 subwords for both languages, where the paper has 50,000 words for each. So there are no unknown words
#   to replace, and the window counts subwords.
# - `max_length` counts words between spaces, not tokens. Pairs of very unequal lengths are dropped too.
# - The learning rate falls linearly over the last 4 of 12 epochs. The paper halves it in each of them.
# - The decoder starts from a projection of the encoder's final states, and the output layer has a bias.
# - Weights start uniform, scaled so that a layer keeps its input's scale. Embeddings start with unit variance, and forget
#   biases at 1. In the paper, all of them start within 0.1 of zero.
# - A batch is 3,600 target tokens, about 128 sentences of similar length.
# - Matrix products run in 16 bits where the hardware allows.
# - It keeps the best weights of 48 validations. The test set is all 3,003 lines of newstest2014, not 2,737.
# - The beam is 5, with no length penalty. The paper does not state its beam.
# - Without attention, a linear layer over the state and the previous word comes before the output layer.
is_preset: true
data:
  sources: [wmt14]
  langs: en-de
  max_length: 50
  cap_target: true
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
  scale_embeddings: false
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
search:
  length_penalty: 0.0
by_attention:
  transformer:
    model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8, positions: rotary, tie_embeddings: true,
      scale_embeddings: true, dropout: 0.1}
    training: {optimizer: muon, learning_rate: 0.001, warmup: 0.02, clip_norm: 1.0, normalize_by: tokens,
      decay: 0.7, weight_decay: 0.05, label_smoothing: 0.1}
