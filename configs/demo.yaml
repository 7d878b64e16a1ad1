# The built-in corpus: about a minute a model on a CPU.
data:
  sources: [demo]
  langs: en-fr
  max_length: 60
  vocabulary_size: 1000
model:
  embedding_size: 96
  hidden_size: 128
  attention_size: 64
  layer_norm: true
  dropout: 0.0
training:
  max_tokens: 1000000
  batch_tokens: 1000
  learning_rate: 0.01
  label_smoothing: 0.0
  short_first: 0.5
  validations: 3
