# An LSTM over subwords, sized for WikiText-2 in under an hour on one core.
is_preset: true
data:
  unit: subwords
  vocabulary_size: 8000
model:
  cell: lstm
  embedding_size: 128
  hidden_size: 384
  memory_span: 20
  cache_size: 4000
  layer_norm: true
  dropout: 0.1
training:
  max_tokens: 10500000
  epochs: 10
  batch_tokens: 2048
  truncation: 64
  learning_rate: 0.008
  weight_decay: 0.1
  label_smoothing: 0.0
  warmup: 0.02
  decay: 0.9
