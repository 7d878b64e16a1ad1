# Chosen with --teacher, for under 80,000 pairs. It is made to be exported: greedy search, and a cheap attention.
is_preset: true
data:
  max_length: 60
  vocabulary_size: 4000
  case_marks: true
  protect_spans: true
model:
  attention: luong-global
  memory_span: 20
  layer_norm: true
  dropout: 0.15
training:
  epochs: 15
  max_tokens: 4500000
  batch_tokens: 1800
  learning_rate: 0.008
  weight_decay: 0.1
  output_samples: 1500
  count_embeddings: true
  short_first: 0.1
  decay: 0.9
  validations: 3
search:
  beam: 1
by_attention:
  luong-global:
    model: {score: structural}
  transformer:
    model: {embedding_size: 192, hidden_size: 512, layers: 2, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
