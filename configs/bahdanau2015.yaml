# RNNsearch-50 of Bahdanau, Cho and Bengio 2015. Their model without attention, RNNencdec-50, trained for as many hours,
# and so for more updates:
#   nmt train -c bahdanau2015 --attention none --max-steps 600000
# This preset differs from the paper in these ways:
# - It has 30,000 subwords for both languages, where the paper has 30,000 words for each.
# - It trains on all pairs of WMT14 up to `max_length`, where the paper selects 348M words.
# - `max_length` counts words between spaces, not tokens. Pairs of very unequal lengths are dropped too.
# - Embeddings are 500 wide, not 620, because in nmt they have the width of the maxout layer.
# - The GRU's reset gate acts after the recurrent product.
# - The maxout layer reads the new state, as in the paper's equation 4. The paper's appendix has the previous state.
# - Weights start uniform, scaled so that a layer keeps its input's scale, and embeddings start with unit variance. In
#   the paper, recurrent weights start orthogonal, and the others with a standard deviation of 0.01 or less.
# - A batch is 2,400 target tokens, about 80 sentences of similar length. The paper sorts only 20 batches at a time.
# - Matrix products run in 16 bits where the hardware allows.
# - It keeps the best weights of 50 validations on newstest2013. The paper validates on 2012 and 2013.
# - The beam is 12, with no length penalty. The paper does not state its beam.
# - Without attention, the encoder still reads in both directions.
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
