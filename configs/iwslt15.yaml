# TED talks, English to Vietnamese: an hour on one core. docs/results.md says what the folder `iwslt15` must hold.
data:
  sources: [iwslt15]
  langs: en-vi
  max_length: 80
  vocabulary_size: 8000
model:
  attention: luong-global
  embedding_size: 256
  hidden_size: 256
  encoder_size: 384
  memory_span: 20
  layer_norm: true
  dropout: 0.12
training:
  max_tokens: 12000000
  batch_tokens: 2400
  learning_rate: 0.006
  weight_decay: 0.08
  output_samples: 2000
  count_embeddings: true
  short_first: 0.1
  decay: 0.9
  warmup: 0.02
  validations: 4
  tokenize: none
search:
  length_penalty: 1.5
