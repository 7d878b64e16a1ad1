# Chosen for corpora of under 60,000 pairs. It trains in up to 40 minutes on one core.
# Against overfitting, it has dropout, and validates often so that the best weights are kept.
is_preset: true
data:
  case_marks: true
  protect_spans: true
model:
  attention_size: 128
  layer_norm: true
  dropout: 0.2
training:
  epochs: 15
  max_tokens: 6000000
  batch_tokens: 1200
  learning_rate: 0.006
  weight_decay: 0.1
  validations: 10
by_attention:
  transformer:
    model: {embedding_size: 192, hidden_size: 512, attention_size: null, layers: 2, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
