# Real text at a CPU budget.
data:
  sources: [europarl]
  langs: en-fr
  vocabulary_size: 4000
model:
  embedding_size: 256
  hidden_size: 256
  attention_size: 128
  layer_norm: true
  residual: true
  dropout: 0.0
training:
  max_tokens: 14000000
  batch_tokens: 2400
  learning_rate: 0.005
