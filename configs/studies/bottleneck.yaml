title: The fixed-vector bottleneck
paper: >-
  Bahdanau, Cho and Bengio 2015, table 1: tokenized BLEU on WMT14 English-French, which compares with sacreBLEU only
  roughly, for GRUs 1,000 wide with 30,000 words, trained on 348 million words. In their figure 2, both fixed vectors
  fall from about 20 words on, attention trained up to 30 words falls past that cap, and attention trained up to 50
  stays level.
variants:
  none-30: {model.attention: none, data.max_length: 30, published: 13.93}
  none-50: {model.attention: none, data.max_length: 50, published: 17.82}
  bahdanau-30: {model.attention: bahdanau, data.max_length: 30, published: 21.50}
  bahdanau-50: {model.attention: bahdanau, data.max_length: 50, published: 26.75}
compare:
  fixed: none-50
  attention: bahdanau-50
  budgets: [0.0625, 0.25]
  join: 3
