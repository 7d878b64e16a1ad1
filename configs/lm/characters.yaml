# A small GRU that learns to spell in a minute or two.
# Its learning rate is constant, so --resume with more steps continues as if it had never stopped.
is_preset: true
data:
  unit: characters
model:
  cell: gru
  embedding_size: 64
  hidden_size: 128
  tie_embeddings: false
  dropout: 0.0
training:
  max_steps: 400
  batch_tokens: 8192
  truncation: 128
  accumulate: 1
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.01
  warmup: 0.0
  decay: 0.0
  label_smoothing: 0.0
  precision: float32
  validations: 8
  report_every: 10
