# A model as wide as those for WMT, on all of Europarl, for one large GPU. It has not been trained yet: see docs/gpu.md.
is_preset: true
data:
  sources: [europarl]
  langs: en-fr
  vocabulary_size: 16000
model:
  embedding_size: 1024
  hidden_size: 1024
  layers: 2
  residual: true
  residual_embeddings: false
  memory_span: 30
  layer_norm: true
  dropout: 0.1
training:
  max_tokens: 60000000
  batch_tokens: 12000
  learning_rate: 0.002
  weight_decay: 0.05
  short_first: 0.2
  validations: 4
  save_minutes: 10
by_attention:
  transformer:
    model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8, positions: rotary}
    training: {learning_rate: 0.002, warmup: 0.05}
