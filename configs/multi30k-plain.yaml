# The model that speed is measured on. It has the `general` score and a full softmax, so that it compares with OpenNMT-py.
is_preset: true
data:
  sources: [multi30k]
  langs: en-de
  vocabulary_size: 4000
model:
  attention: luong-global
  embedding_size: 256
  hidden_size: 256
  attention_size: 192
  memory_span: 20
  layer_norm: true
  dropout: 0.3
training:
  max_tokens: 1150000
  batch_tokens: 1800
  learning_rate: 0.01
  weight_decay: 0.1
  short_first: 0.6
  precision: float32
  validations: 1
search:
  length_penalty: 1.5
by_attention:
  transformer:
    model: {embedding_size: 192, hidden_size: 512, attention_size: null, layers: 2, positions: rotary, dropout: 0.1}
    training: {learning_rate: 0.008, warmup: 0.05}
