# Our best single Multi30k model within an hour on one core.
is_preset: true
data:
  sources: [multi30k]
  langs: en-de
  vocabulary_size: 4000
model:
  attention: luong-global
  embedding_size: 256
  hidden_size: 256
  encoder_size: 384
  memory_span: 10
  layer_norm: true
  dropout: 0.15
training:
  max_tokens: 4500000
  batch_tokens: 1800
  learning_rate: 0.01
  weight_decay: 0.1
  short_first: 0.2
  decay: 0.9
search:
  length_penalty: 1.3
by_attention:
  transformer:
    model: {embedding_size: 192, hidden_size: 448, layers: 3, positions: rotary, dropout: 0.2}
    training: {learning_rate: 0.008, warmup: 0.05}
