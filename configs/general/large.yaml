# Chosen on a CPU for 150,000 pairs or more. It is much like news-commentary, and samples a corpus of over `max_pairs`.
# It trains in about two hours on one core. If nmt chooses it for a CPU without bf16, it halves `max_tokens`.
is_preset: true
data:
  max_pairs: 800000
  max_length: 60
  vocabulary_size: 16000
  clean: true
  case_marks: true
  protect_spans: true
model:
  embedding_size: 256
  hidden_size: 256
  encoder_size: 384
  attention_size: 128
  memory_span: 20
  layer_norm: true
  dropout: 0.08
training:
  max_tokens: 22000000
  batch_tokens: 3600
  learning_rate: 0.0045
  weight_decay: 0.08
  output_samples: 2500
  count_embeddings: true
  short_first: 0.1
  decay: 0.9
  warmup: 0.02
  validations: 4
search:
  length_penalty: 1.5
by_attention:
  luong-global:
    model: {score: structural}
  transformer:
    model: {embedding_size: 192, hidden_size: 512, attention_size: null, layers: 3, positions: rotary}
    training: {learning_rate: 0.006, warmup: 0.05}
