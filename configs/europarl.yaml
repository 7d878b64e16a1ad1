# A small model for Europarl, English to French. It trains in half an hour to an hour on one CPU core.
is_preset: true
data:
  sources: [europarl]
  langs: en-fr
  vocabulary_size: 4000
  case_marks: true
  protect_spans: true
model:
  embedding_size: 256
  hidden_size: 256
  attention_size: 128
  memory_span: 30
  layer_norm: true
  dropout: 0.0
training:
  max_tokens: 10000000
  batch_tokens: 2000
  learning_rate: 0.006
  weight_decay: 0.03
  short_first: 0.6
by_attention:
  transformer:
    model: {embedding_size: 160, hidden_size: 512, attention_size: null, layers: 3, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
