# Chosen with --teacher, for 80,000 pairs or more. It is the model and the schedule of news-commentary, with greedy search.
is_preset: true
data:
  max_pairs: 800000
  max_length: 60
  vocabulary_size: 16000
  case_marks: true
  protect_spans: true
model:
  attention: luong-global
  encoder_size: 384
  memory_span: 20
  layer_norm: true
  dropout: 0.08
training:
  epochs: 10
  max_tokens: 22000000
  batch_tokens: 3600
  learning_rate: 0.0045
  weight_decay: 0.08
  output_samples: 2500
  count_embeddings: true
  short_first: 0.1
  decay: 0.9
  warmup: 0.02
  validations: 4
search:
  beam: 1
by_attention:
  luong-global:
    model: {score: structural}
  transformer:
    model: {embedding_size: 192, hidden_size: 512, layers: 3, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
