# RNNsearch-50 of Bahdanau, Cho and Bengio 2015. With --attention none, their RNNencdec-50.
# It differs from the paper in these ways:
# - 30,000 shared subwords, not 30,000 words a language; all of WMT14 up to the cap, not a selected 348M words.
# - Embeddings are 500 wide, not 620: here they have the width of the maxout layer.
# - The GRU resets after the recurrent product, and weights start from our initialisation.
# - A batch is 2,400 target tokens, which is about 80 sentences.
# - The fixed-vector encoder reads in both directions, as the attention model's does.
data:
  sources: [wmt14]
  langs: en-fr
  max_length: 50
  vocabulary_size: 30000
model:
  attention: bahdanau
  cell: gru
  embedding_size: 500
  hidden_size: 1000
  encoder_size: 2000
  attention_size: 1000
  query_sees_word: false
  readout: maxout
  start_from: backward
  tie_embeddings: false
  dropout: 0.0
training:
  max_steps: 288000
  batch_tokens: 2400
  optimizer: adadelta
  learning_rate: 1.0
  warmup: 0.0
  decay: 0.0
  clip_norm: 1.0
  normalize_by: sentences
  label_smoothing: 0.0
  validations: 50
search:
  beam: 12
