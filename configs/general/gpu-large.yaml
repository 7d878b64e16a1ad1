# Chosen on a GPU for 600,000 to 2.5 million pairs. Not trained on a GPU yet: see docs/gpu.md.
is_preset: true
data:
  max_length: 80
  vocabulary_size: 32000
  clean: true
  case_marks: true
  protect_spans: true
model:
  embedding_size: 1024
  hidden_size: 1024
  layers: 2
  residual: true
  residual_embeddings: false
  memory_span: 20
  layer_norm: true
  dropout: 0.2
training:
  epochs: 10
  batch_tokens: 16000
  learning_rate: 0.0015
  weight_decay: 0.05
  warmup: 0.02
  decay: 0.9
  validations: 20
  save_minutes: 10
by_attention:
  transformer:
    model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8, positions: rotary}
    training: {learning_rate: 0.002, warmup: 0.05}
