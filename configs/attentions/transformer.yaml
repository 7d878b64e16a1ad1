# What comes with `--attention transformer`: `all` over any preset, then that preset's own entry.
# Data, budget and batch size stay the preset's. On a CPU, so does the number of parameters, within 15%.
all:
  model:
    embedding_size: 192
    hidden_size: 512
    attention_size: null
    layers: 2
    heads: 4
    positions: rotary
    tie_embeddings: true
    scale_embeddings: true
  training:
    optimizer: muon
    learning_rate: 0.006
    warmup: 0.05
    clip_norm: 1.0
    normalize_by: tokens
demo:
  model: {embedding_size: 96, hidden_size: 192}
  training: {learning_rate: 0.01}
multi30k: &benchmark
  model: {dropout: 0.1}
  training: {learning_rate: 0.008}
multi30k-plain: *benchmark
multi30k-best:
  model: {hidden_size: 448, layers: 3, dropout: 0.2}
  training: {learning_rate: 0.008}
medium: &an-hour
  model: {layers: 3}
europarl:
  model: {embedding_size: 160, layers: 3}
iwslt15: *an-hour
news-commentary: *an-hour
large: *an-hour

# For a GPU. None of these has been trained.
europarl-wide: &base-size
  model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8}
  training: {learning_rate: 0.002}
gpu-medium: *base-size
gpu-large: *base-size
wmt14-en-de: &wmt
  model: {embedding_size: 768, hidden_size: 3072, layers: 6, heads: 12}
  training: {learning_rate: 0.001, warmup: 0.02}
wmt14-en-fr: *wmt
bahdanau2015: &base
  model: {embedding_size: 512, hidden_size: 2048, layers: 6, heads: 8, dropout: 0.1}
  training: {learning_rate: 0.001, warmup: 0.02, decay: 0.7, weight_decay: 0.05, label_smoothing: 0.1}
luong2015: *base
