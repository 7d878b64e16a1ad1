# For one large GPU, aimed at GNMT's 39 BLEU. It has not been trained to the end: see docs/gpu.md.
# Its attention has the four heads of RNMT+.
is_preset: true
data:
  sources: [wmt14]
  langs: en-fr
  max_length: 80
  vocabulary_size: 32000
  clean: true
  case_marks: true
  protect_spans: true
model:
  embedding_size: 1024
  hidden_size: 1024
  layers: 6
  residual: true
  residual_embeddings: false
  memory_span: 20
  layer_norm: true
  dropout: 0.1
training:
  epochs: 3
  batch_tokens: 48000
  learning_rate: 0.001
  warmup: 0.01
  decay: 0.9
  weight_decay: 0.05
  validations: 100
  save_minutes: 10
by_attention:
  bahdanau:
    model: {score: multi-head, heads: 4}
  transformer:
    model: {embedding_size: 768, hidden_size: 3072, layers: 6, heads: 12, positions: rotary}
    training: {learning_rate: 0.001, warmup: 0.02}
