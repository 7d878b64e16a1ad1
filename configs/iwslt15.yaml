# TED talks, English to Vietnamese: 70 minutes on one fast core. docs/results.md says what the folder `iwslt15` must hold.
is_preset: true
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
  dropout: 0.2
training:
  max_tokens: 24000000
  batch_tokens: 3200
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
  beam: 10
  length_penalty: 1.25
by_attention:
  luong-global:
    model: {score: structural}
  transformer:
    model: {embedding_size: 192, hidden_size: 512, layers: 3, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
