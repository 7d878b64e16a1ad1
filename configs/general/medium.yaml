# Chosen on a CPU for 60,000 to 150,000 pairs. It trains in under an hour on one core with bf16, or about two without.
# The sampled softmax saves enough time for a vocabulary twice as large as that of `small`.
is_preset: true
data:
  max_length: 80
  vocabulary_size: 8000
  case_marks: true
  protect_spans: true
model:
  encoder_size: 384
  attention_size: 128
  memory_span: 20
  layer_norm: true
  dropout: 0.12
training:
  epochs: 10
  max_tokens: 13000000
  batch_tokens: 2400
  learning_rate: 0.007
  weight_decay: 0.07
  output_samples: 2000
  short_first: 0.1
  decay: 0.9
  warmup: 0.02
  validations: 4
search:
  length_penalty: 1.6
by_attention:
  transformer:
    model: {embedding_size: 192, hidden_size: 512, attention_size: null, layers: 3, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
