# Chosen on a GPU for 60,000 to 600,000 pairs. Not trained on a GPU yet: see docs/gpu.md.
is_preset: true
data:
  max_length: 80
  vocabulary_size: 16000
  clean: true
  case_marks: true
  protect_spans: true
model:
  embedding_size: 512
  hidden_size: 512
  layers: 2
  residual: true
  residual_embeddings: false
  memory_span: 20
  layer_norm: true
  dropout: 0.25
training:
  epochs: 20
  batch_tokens: 8000
  learning_rate: 0.003
  weight_decay: 0.08
  warmup: 0.02
  decay: 0.9
  validations: 20
by_attention:
  transformer:
    model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8, positions: rotary}
    training: {learning_rate: 0.002, warmup: 0.05}
