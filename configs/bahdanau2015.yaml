# RNNsearch-50 of Bahdanau, Cho and Bengio 2015. Their RNNencdec-50 had as many hours, and so more updates:
#   nmt train -c bahdanau2015 --attention none --max-steps 600000
# It differs from the paper in these ways:
# - 30,000 shared subwords, not 30,000 words a language; all of WMT14 up to the cap, not a selected 348M words.
# - The cap counts words between spaces, not tokens, and pairs of very unequal lengths are dropped too.
# - Embeddings are 500 wide, not 620: here they have the width of the maxout layer.
# - The GRU resets after the recurrent product. The maxout layer reads the new state, as in the paper's equation 4;
#   its appendix has the previous one.
# - Weights start uniform, so that a layer keeps its input's scale, and embeddings with unit variance. The paper's start
#   orthogonal where recurrent, and otherwise with a deviation of 0.01 or less.
# - A batch is 2,400 target tokens of like length, about 80 sentences; the paper sorts only 20 batches at a time.
# - Products run in 16 bits where the hardware allows.
# - The weights kept are the best of 50 validations on newstest2013; the paper validates on 2012 and 2013.
# - The paper states no beam width. Ours is 12, with no length penalty.
# - The fixed-vector encoder reads in both directions, as the attention model's does.
is_preset: true
data:
  sources: [wmt14]
  langs: en-fr
  max_length: 50
  cap_target: true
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
  scale_embeddings: false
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
  length_penalty: 0.0
by_attention:
  transformer:
    model: {embedding_size: 512, hidden_size: 2048, attention_size: null, layers: 6, heads: 8, positions: rotary,
      tie_embeddings: true, scale_embeddings: true, dropout: 0.1}
    training: {optimizer: muon, learning_rate: 0.001, warmup: 0.02, normalize_by: tokens, decay: 0.7,
      weight_decay: 0.05, label_smoothing: 0.1}
