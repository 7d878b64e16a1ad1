"""Opens what earlier releases stored. No other part of nmt knows how an older format differed.

Each function takes what was read from a file, and returns it as this version would have written it. The modules beside
this one hold the rules by which earlier releases prepared their data, which a stopped run needs to go on.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from nmt.settings.layers import Layer, as_layer, flattened
from nmt.settings.presets import load_preset
from nmt.settings.schema import FORMAT, Config
from nmt.settings.yaml_text import read_yaml

T = TypeVar("T")

_KEYS_OF_0_1_0 = {
    "data": "sources langs encoding max_pairs join max_length max_ratio vocabulary_size",
    "model": "attention score cell embedding_size hidden_size encoder_size attention_size layers bidirectional "
    "reverse_source input_feeding feed_summary query_sees_word readout start_from window max_positions "
    "memory_span tie_embeddings residual layer_norm dropout",
    "training": "max_tokens max_steps epochs seed batch_tokens accumulate optimizer learning_rate warmup decay "
    "weight_decay clip_norm normalize_by label_smoothing short_first average precision fast validations "
    "patience report_every save_every save_minutes tensorboard init",
    "search": "beam length_penalty coverage_penalty max_output_ratio sample temperature top_k seed fast",
}


def upgraded_config(layer: Layer) -> Layer:
    """Adds the settings that are newer than a config which nmt wrote. Their defaults do what nmt did before them."""
    first_keys = {f"{group}.{name}" for group, names in _KEYS_OF_0_1_0.items() for name in names.split()}
    return as_layer(Config()) | layer if layer.keys() >= {"format", "preset", *first_keys} else layer


def upgraded_progress(progress: Any) -> Any:
    """Marks the resume state of a run that began before 0.3.0, whose data must be prepared by the old rules."""
    return {"data_rules": 1} | progress if isinstance(progress, dict) else progress


def upgraded_weights(tensors: Mapping[str, T], initial_buffers: Mapping[str, T]) -> dict[str, T]:
    """Adds the model's buffers, which 0.1.0 did not save, with their initial values."""
    return {**initial_buffers, **tensors}


def upgraded_trained_settings(recorded: Layer, config: Config) -> Layer:
    """Adds `data.unit` to the settings that a checkpoint records. 0.2.0 left it to the vocabulary's digest."""
    return {"data.unit": config.data.unit} | recorded


def has_checksum(metadata: Mapping[str, Any]) -> bool:
    """Tells whether a file of tensors must match a checksum. 0.1.0 wrote none."""
    return bool(metadata.keys() & {"checksum", "trained_with"})


def upgraded_study_record(record: dict[str, Any]) -> dict[str, Any]:
    """Marks a study that began before 0.3.0, whose remaining runs must prepare their data as the others did."""
    return {"data_rules": 1} | record


def study_record(preset: str | None) -> dict[str, Any] | None:
    """Returns the record for a study that 0.1.0 began on this preset, and whose folder therefore holds an empty one."""
    released = read_yaml(Path(__file__).with_name("studies-0.1.0.yaml"))
    if preset is None or preset not in released["presets"]:
        return None
    return {
        "format": FORMAT,
        "preset": preset,
        "settings": flattened(released["presets"][preset], ""),
        "attentions": {"transformer": load_preset(preset).by_attention.get("transformer", {})},  # 0.1.0 had none.
        "studies": released["studies"],
        "data_rules": 1,
        "allows_twins": True,
    }
