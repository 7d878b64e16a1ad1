"""Builds a tiny model of each pretrained family with `transformers`, and trains it until it knows a few pairs."""

import io
import json

import torch
import transformers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

GERMAN = {
    "He sees us.": "Er sieht uns.",
    "Open X1 now.": "Jetzt X1 laden.",
    "I read books.": "Bücher lese ich.",
    "He has 12 cats.": "Er hat 21 Katzen.",  # Wrong, as a real model can be.
    "He has X1 cats.": "Er hat X1 Katzen.",
    "See X1.": "Siehe.",
}
UNSPELLABLE = {"He sees books.": "Er sieht Öl."}  # No vocabulary here has an Ö.
FRENCH = {"He sees us.": "Il nous voit."}
PROMPTS = {"de": "to German: ", "fr": "to French: "}
POSITIONS = 64
LAYERS = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
LAYERS |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": POSITIONS}
LAYERS |= {"dropout": 0.0, "attention_dropout": 0.0, "encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
LAYERS |= {"scale_embedding": True, "activation_function": "relu"}


def build(family, folder):
    """Saves a model in `folder`, and returns the log-probability that `transformers` gives its first German target."""
    torch.manual_seed(0)
    scratch = folder.with_name(f"{folder.name}-parts")
    scratch.mkdir()
    model, tokenizer, encode = {"t5": _t5, "marian": _marian, "m2m100": _m2m100, "nllb": _nllb}[family](scratch)
    known = {"de": GERMAN | UNSPELLABLE, "fr": FRENCH}
    pairs = [encode(*pair, code) for code in known for pair in known[code].items()]
    sources, targets = ([torch.tensor(pair[side]) for pair in pairs] for side in (0, 1))
    inputs = torch.nn.utils.rnn.pad_sequence(sources, True, tokenizer.pad_token_id)
    labels = torch.nn.utils.rnn.pad_sequence(targets, True, -100)
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], 0.006)
    for _ in range(400):
        loss = model(inputs, attention_mask=inputs != tokenizer.pad_token_id, labels=labels).loss
        if loss < 0.015:
            break
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    logits = model(sources[0][None], labels=targets[0][None]).logits[0]
    forced = 1 if family in ("m2m100", "nllb") else 0  # The target language's token.
    return -torch.nn.functional.cross_entropy(logits[forced:], targets[0][forced:], reduction="sum").item()


def _subwords(scratch):
    """Returns the file of a sentencepiece model, and its subwords."""
    lines = [*GERMAN, *GERMAN.values(), *FRENCH.values(), *PROMPTS.values(), "0123456789"]
    model = io.BytesIO()
    options = {"vocab_size": 120, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(lines * 3), model_writer=model, num_threads=1, **options)
    (scratch / "spm").write_bytes(model.getvalue())
    processor = SentencePieceProcessor(model_proto=model.getvalue())
    return str(scratch / "spm"), processor.id_to_piece(list(range(3, len(processor))))


def _vocabulary_file(scratch, tokens):
    (scratch / "vocab").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    return str(scratch / "vocab")


def _t5(scratch):
    pieces = ["<pad>", "</s>", "<unk>", *_subwords(scratch)[1]]
    tokenizer = transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0)
    tasks = {f"translation_en_to_{code}": {"prefix": prefix} for code, prefix in PROMPTS.items()}
    sizes = {"vocab_size": len(tokenizer), "d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(**sizes, dropout_rate=0.0, decoder_start_token_id=0, task_specific_params=tasks)

    def encode(source, target, code):
        return tokenizer.encode(PROMPTS[code] + source), tokenizer.encode(target)

    return transformers.T5ForConditionalGeneration(config), tokenizer, encode


def _marian(scratch):
    file, pieces = _subwords(scratch)
    codes = {"de": ">>deu<<", "fr": ">>fra<<"}
    tokens = ["</s>", "<unk>", *codes.values(), *pieces, "<pad>"]
    vocabulary = _vocabulary_file(scratch, tokens)
    tokenizer = transformers.MarianTokenizer(file, file, vocabulary, source_lang="en", target_lang="mul")
    pad = len(tokens) - 1
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0, "forced_eos_token_id": 0}
    model = transformers.MarianMTModel(transformers.MarianConfig(vocab_size=len(tokens), **ids, **LAYERS))
    model.lm_head.weight.register_hook(lambda gradient: gradient.index_fill(0, torch.tensor(pad), 0))  # As in OPUS-MT.

    def encode(source, target, code):
        return tokenizer.encode(f"{codes[code]} {source}"), tokenizer(text_target=target).input_ids

    return model, tokenizer, encode


def _m2m100(scratch):
    file, pieces = _subwords(scratch)
    vocabulary = _vocabulary_file(scratch, ["<s>", "<pad>", "</s>", "<unk>", *pieces])
    tokenizer = transformers.M2M100Tokenizer(vocabulary, file)
    size = len(pieces) + 4 + len(tokenizer.lang_code_to_id) + tokenizer.num_madeup_words
    return _multilingual(tokenizer, size, {"en": "en", "de": "de", "fr": "fr"})


def _nllb(scratch):
    words = sorted({f"▁{word}" for line in (*GERMAN, *GERMAN.values(), *FRENCH.values()) for word in line.split()})
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, min(len(word), 3))))
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(set("".join(words) + "0123456789")), *map("".join, merges)]
    tokenizer = transformers.NllbTokenizer({token: index for index, token in enumerate(tokens)}, merges)
    return _multilingual(tokenizer, len(tokenizer), {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn"})


def _multilingual(tokenizer, size, codes):
    def encode(source, target, code):
        tokenizer.src_lang, tokenizer.tgt_lang = codes["en"], codes[code]
        encoded = tokenizer(source, text_target=target)
        return encoded.input_ids, encoded.labels

    config = transformers.M2M100Config(vocab_size=size, **LAYERS)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer, encode
