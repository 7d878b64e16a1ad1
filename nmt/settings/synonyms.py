"""What OpenNMT-py, Marian, Joey NMT and others call our settings and flags."""

# A setting's own name needs no entry.
SYNONYMS = {
    "training.learning_rate": "lr rate learn-rate",
    "training.batch_tokens": "batch-size batch bs bsz mini-batch mini-batch-words",
    "training.accumulate": "accum-count update-freq gradient-accumulation-steps optimizer-delay batch-multiplier",
    "training.optimizer": "optim optimiser",
    "training.clip_norm": "clip grad-clip max-grad-norm clip-grad-norm",
    "training.weight_decay": "wd",
    "training.warmup": "warmup-steps warmup-updates lr-warmup learning-rate-warmup",
    "training.precision": "fp16 bf16 amp",
    "training.patience": "early-stopping early-stop",
    "training.validations": "valid-steps valid-freq validation-freq",
    "training.save_every": "save-checkpoint-steps save-freq",
    "training.keep_checkpoints": "keep-checkpoint keep-best-ckpts keep-last-ckpts",
    "training.report_every": "disp-freq logging-freq",
    "training.average": "average-decay exponential-smoothing",
    "training.init": "train-from pretrained-model load-model",
    "model.layers": "num-layers n-layers enc-layers dec-layers depth",
    "model.hidden_size": "hidden hidden-dim rnn-size dim-rnn",
    "model.embedding_size": "emb-size embed-dim embedding-dim word-vec-size dim-emb",
    "data.vocabulary_size": "vocab-size src-vocab-size dim-vocabs voc-limit",
    "data.max_length": "max-len max-seq-len src-seq-length",
    "--max-steps": "steps train-steps updates after-batches max-update iterations",
    "--epochs": "epoch num-epochs max-epoch max-epochs after-epochs",
    "--out": "o output output-dir save-dir save-model model-dir",
    "--data": "corpus dataset train src tgt source target",
    "--langs": "src-lang tgt-lang source-lang target-lang languages",
    "--device": "gpu gpus cuda cpu",
    "--beam": "beam-size beam-width num-beams",
    "--cell": "rnn-type enc-cell dec-cell",
    "--attention": "global-attention",
    "--model": "checkpoint run",
}


def meant_by(name: str) -> list[str]:
    """Our keys and flags for another toolkit's name, with hyphens or underscores."""
    return [meant for meant, synonyms in SYNONYMS.items() if name.replace("_", "-") in synonyms.split()]
