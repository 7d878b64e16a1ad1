# The presets and studies of the first release, whose study folders hold no record of their own. Never tune these.
presets:
  bahdanau2015:
    data:
      sources: [wmt14]
      langs: en-fr
      max_length: 50
      vocabulary_size: 30000
    model: {attention: bahdanau, cell: gru, embedding_size: 500, hidden_size: 1000, encoder_size: 2000, attention_size: 1000,
      query_sees_word: false, readout: maxout, start_from: backward, tie_embeddings: false, dropout: 0.0}
    training: {max_steps: 288000, batch_tokens: 2400, optimizer: adadelta, learning_rate: 1.0, warmup: 0.0,
      decay: 0.0, clip_norm: 1.0, normalize_by: sentences, label_smoothing: 0.0, validations: 50}
    search: {beam: 12}
  demo:
    data:
      sources: [demo]
      langs: en-fr
      max_length: 60
      vocabulary_size: 1000
    model: {embedding_size: 96, hidden_size: 128, attention_size: 64, memory_span: 40, layer_norm: true, dropout: 0.0}
    training: {max_tokens: 500000, batch_tokens: 1000, learning_rate: 0.016, label_smoothing: 0.0, short_first: 0.7,
      precision: float32, validations: 2, report_every: 20}
  europarl:
    data:
      sources: [europarl]
      langs: en-fr
      vocabulary_size: 4000
    model: {embedding_size: 256, hidden_size: 256, attention_size: 128, memory_span: 30, layer_norm: true,
      dropout: 0.0}
    training: {max_tokens: 10000000, batch_tokens: 2000, learning_rate: 0.006, weight_decay: 0.03, short_first: 0.6}
  luong2015:
    data:
      sources: [wmt14]
      langs: en-de
      max_length: 50
      vocabulary_size: 50000
    model: {attention: luong-local-p, score: general, embedding_size: 1000, hidden_size: 1000, layers: 4, bidirectional: false,
      reverse_source: true, feed_summary: false, window: 10, tie_embeddings: false, dropout: 0.2}
    training: {epochs: 12, batch_tokens: 3600, optimizer: sgd, learning_rate: 1.0, warmup: 0.0, decay: 0.333,
      clip_norm: 5.0, normalize_by: sentences, label_smoothing: 0.0, validations: 48}
  multi30k-best:
    data:
      sources: [multi30k]
      langs: en-de
      vocabulary_size: 4000
    model: {attention: luong-global, embedding_size: 256, hidden_size: 256, encoder_size: 384, memory_span: 10,
      layer_norm: true, dropout: 0.15}
    training: {max_tokens: 4500000, batch_tokens: 1800, learning_rate: 0.01, weight_decay: 0.1, short_first: 0.2,
      decay: 0.9}
    search: {length_penalty: 1.3}
  multi30k:
    data:
      sources: [multi30k]
      langs: en-de
      vocabulary_size: 4000
    model: {attention: luong-global, embedding_size: 256, hidden_size: 256, attention_size: 192, memory_span: 20,
      layer_norm: true, dropout: 0.3}
    training: {max_tokens: 1150000, batch_tokens: 1800, learning_rate: 0.01, weight_decay: 0.1, short_first: 0.6,
      precision: float32, validations: 1}
    search: {length_penalty: 1.5}
  small:
    model: {attention_size: 128, layer_norm: true, dropout: 0.2}
    training: {epochs: 15, max_tokens: 6000000, batch_tokens: 1200, learning_rate: 0.006, weight_decay: 0.1,
      validations: 10}
  wmt14-en-de:
    data:
      sources: [wmt14]
      langs: en-de
      max_length: 80
      vocabulary_size: 32000
    model: {embedding_size: 1024, hidden_size: 1024, layers: 4, residual: true, layer_norm: true, dropout: 0.2}
    training: {epochs: 10, batch_tokens: 24000, learning_rate: 0.001, warmup: 0.02, weight_decay: 0.05, validations: 40,
      save_minutes: 10}
  wmt14-en-fr:
    data:
      sources: [wmt14]
      langs: en-fr
      max_length: 80
      vocabulary_size: 32000
    model: {embedding_size: 1024, hidden_size: 1024, layers: 6, residual: true, layer_norm: true, dropout: 0.1}
    training: {epochs: 3, batch_tokens: 48000, learning_rate: 0.001, warmup: 0.01, weight_decay: 0.05, validations: 100,
      save_minutes: 10}
studies:
  bottleneck:
    title: The fixed-vector bottleneck
    paper: 'Bahdanau, Cho and Bengio 2015, table 1: tokenized BLEU on WMT14 English-French, which compares
      with sacreBLEU only roughly, for GRUs 1,000 wide with 30,000 words, trained on 348 million words. In
      their figure 2, both fixed vectors fall from about 20 words on, attention trained up to 30 words falls
      past that cap, and attention trained up to 50 stays level.'
    variants:
      none-30: {model.attention: none, data.max_length: 30, published: 13.93}
      none-50: {model.attention: none, data.max_length: 50, published: 17.82}
      bahdanau-30: {model.attention: bahdanau, data.max_length: 30, published: 21.5}
      bahdanau-50: {model.attention: bahdanau, data.max_length: 50, published: 26.75}
    compare:
      fixed: none-50
      attention: bahdanau-50
      budgets: [0.0625, 0.25]
      join: 3
  luong:
    title: The ladder of Luong, Pham and Manning
    paper: 'Luong, Pham and Manning 2015, table 1: tokenized BLEU on WMT14 English-German, which compares with
      sacreBLEU only roughly, for 4 layers of LSTMs 1,000 wide with 50,000 words, trained for 10 to 12 epochs
      on 4.5 million pairs. Their ensemble has 8 models and replaces unknown words, a step worth 1.9 to a single
      model that subwords have no need of.'
    settings:
      model: {bidirectional: false, feed_summary: false}
    variants:
      base: {model.attention: none, model.dropout: 0, published: 11.3}
      reversed: {extends: base, model.reverse_source: true, published: 12.6}
      dropout: {extends: reversed, model.dropout: 0.2, published: 14.0}
      global-location:
        extends: dropout
        model: {attention: luong-global, score: location, input_feeding: false}
        published: 16.8
      input-feeding: {extends: global-location, model.input_feeding: true, published: 18.1}
      local-p-general: {extends: input-feeding, model.attention: luong-local-p, model.score: general, published: 19.0}
      local-m-general: {extends: local-p-general, model.attention: luong-local-m}
      global-dot: {extends: input-feeding, model.score: dot}
      global-general: {extends: input-feeding, model.score: general}
      global-concat: {extends: input-feeding, model.score: concat}
      ensemble:
        ensemble: [local-p-general, local-m-general, global-dot, global-general, global-concat]
        published: 23.0
    figure: [dropout, input-feeding, local-p-general, global-general, ensemble]
  width:
    title: The width of the fixed vector
    paper: 'Sutskever, Vinyals and Le 2014: tokenized BLEU on WMT14 English-French, which compares with sacreBLEU
      only roughly, for 4 layers of LSTMs 1,000 wide that read in one direction. With the source reversed,
      they lost little on long sentences. Their vector only starts the decoder, where ours enters every step.'
    settings:
      model: {attention: none}
    variants:
      none-64: {model.hidden_size: 64}
      none-128: {model.hidden_size: 128}
      none-256: {model.hidden_size: 256}
      none-512: {model.hidden_size: 512}
      forward-256: {extends: none-256, model.bidirectional: false, published: 25.9}
      reversed-256: {extends: forward-256, model.reverse_source: true, published: 30.6}
      bahdanau-128: {extends: none-128, model.attention: bahdanau}
    compare: {fixed: none-512, attention: bahdanau-128}
