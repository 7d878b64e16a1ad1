# Chosen for corpora of 60,000 to 150,000 pairs: under an hour on one core.
# The sampled output layer pays for twice the vocabulary.
data:
  vocabulary_size: 8000
  case_marks: true
  protect_spans: true
model:
  encoder_size: 384
  attention_size: 128
  memory_span: 20
  layer_norm: true
  dropout: 0.08
training:
  epochs: 10
  max_tokens: 9000000
  batch_tokens: 1800
  learning_rate: 0.007
  weight_decay: 0.06
  output_samples: 2000
  short_first: 0.2
  decay: 0.9
  warmup: 0.02
  validations: 4
search:
  length_penalty: 1.6
