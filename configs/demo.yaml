# For the built-in corpus. A model trains in about a minute on a CPU.
is_preset: true
data:
  sources: [demo]
  langs: en-fr
  max_length: 60
  vocabulary_size: 1000
model:
  embedding_size: 96
  hidden_size: 128
  attention_size: 64
  memory_span: 40
  layer_norm: true
  dropout: 0.0
training:
  max_tokens: 500000
  batch_tokens: 1000
  learning_rate: 0.016
  label_smoothing: 0.0
  short_first: 0.7
  precision: float32
  validations: 2
  report_every: 20
by_attention:
  transformer:
    model: {embedding_size: 96, hidden_size: 192, attention_size: null, layers: 2, positions: rotary}
    training: {learning_rate: 0.01, warmup: 0.05}
