# The model of multi30k-plain, with the settings that reach a good validation BLEU soonest: see docs/performance.md.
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
  max_tokens: 800000
  batch_tokens: 1800
  learning_rate: 0.007
  weight_decay: 0.1
  output_samples: 1500
  count_embeddings: true
  short_first: 0.2
  decay: 0.9
  precision: float32
  validations: 1
search:
  length_penalty: 1.5
by_attention:
  luong-global:
    model: {score: structural}
  transformer:
    model: {embedding_size: 192, hidden_size: 512, attention_size: null, layers: 2, positions: rotary, dropout: 0.1}
    training: {learning_rate: 0.008, warmup: 0.05}
