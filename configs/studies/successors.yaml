title: The successors of the fixed vector
settings:
  data: {max_length: 40}  # So that the plot also shows lengths that were not seen in training.
variants:
  none: {model.attention: none}
  memory-1k:
    model: {attention: memory, memory_heads: 4, memory_width: 16}
  memory-9k: {extends: memory-1k, model.memory_width: 48}
  bahdanau: {model.attention: bahdanau}
  transformer: {model.attention: transformer}
compare:
  fixed: none
  attention: bahdanau
