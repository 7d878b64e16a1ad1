# The benchmark model: Multi30k English-German, in float32, with the budget at which it matches OpenNMT-py's 1,300 steps.
data:
  sources: [multi30k]
  langs: en-de
  vocabulary_size: 4000
model:
  embedding_size: 256
  hidden_size: 256
  attention_size: 192
  layer_norm: true
  dropout: 0.3
training:
  max_tokens: 1000000
  batch_tokens: 1800
  learning_rate: 0.008
  precision: float32
  validations: 1
