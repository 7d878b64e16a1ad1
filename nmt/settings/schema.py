"""Every setting, with its type, default and meaning.

A default is what a stored file means by leaving the key out, so it never changes: better values go into the presets.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from nmt.settings.kinds import (
    ALIASES,
    ATTENTIONS,
    REGISTRIES,
    AttentionKind,
    find_kind,
    reads,
    takes_score,
    unknown_kind,
    wrong_score,
)

FORMAT = 1
MAX_BEAM = 1000
MAX_CACHE = 20_000
MAX_WEIGHT = 1000
MAX_FACTOR = 1e30  # What multiplies a tensor must fit float32, with room to spare.
LATER_KEYS = {
    "data.cap_target",
    "data.case_marks",
    "data.clean",
    "data.columns",
    "data.monolingual",
    "data.protect_spans",
    "data.reverse",
    "data.unit",
    "data.vocabulary",
    "data.weights",
    "model.cache_size",
    "model.heads",
    "model.memory_depth",
    "model.memory_heads",
    "model.memory_width",
    "model.positions",
    "model.residual_embeddings",
    "model.scale_embeddings",
    "model.task",
    "plugins",
    "training.count_embeddings",
    "training.graphs",
    "training.keep_checkpoints",
    "training.output_samples",
    "training.tokenize",
    "training.truncation",
}
"""The keys that a stored config may lack. The default of each does what nmt did before it."""


def _from_exponent(value: Any) -> Any:
    """Lets a count be written as `2e6`."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+\.?\d*[eE]\+?\d+", value) else value


def _switch(value: Any) -> Any:
    try:
        return value if value == "auto" else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"training.graphs takes auto, true or false, not {value!r}") from None


Count = Annotated[int, Field(ge=1, le=2**62), BeforeValidator(_from_exponent)]
Width = Annotated[int, Field(ge=1, le=2**16)]
Positive = Annotated[float, Field(gt=0)]
Factor = Annotated[float, Field(ge=0, le=MAX_FACTOR)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

MARK_SETTINGS = ("case_marks", "protect_spans")
BUDGETS = ("max_tokens", "max_steps", "epochs")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DataSettings(Settings):
    sources: list[str] = Field(default=["demo"], min_length=1)
    """Corpora, as `--data` names them."""
    langs: str | None = None
    """`SRC-TGT`, or `SRC:TGT` where a code holds a hyphen."""
    encoding: str | None = None
    """The text encoding of the corpus files; UTF-8 or a byte order mark's if unset."""
    columns: str | None = None
    """`SRC,TGT`: a table's two sides, by header or by number from 1. If unset, the table has to show them."""
    weights: list[Annotated[float, Field(gt=0, le=MAX_WEIGHT)]] | None = None
    """For each of the sources, how often its pairs come in an epoch; once if unset."""
    monolingual: str | None = None
    """Text in the target language, to be back-translated and trained on."""
    reverse: str | None = None
    """The run that back-translates it."""
    clean: bool = False
    """Drop what `nmt clean` would."""
    max_pairs: Count | None = None
    """Train on this many pairs, drawn from the whole corpus."""
    join: Annotated[int, Field(ge=1, le=64)] = 1
    """Join 1 to this many pairs into a line."""
    max_length: Count = 50
    """The training cap: pairs with a longer source, in words, are dropped."""
    cap_target: bool = False
    """Pairs whose target is longer than `max_length` are dropped too, as in the papers."""
    max_ratio: Annotated[float, Field(ge=1)] = 3.0
    """Pairs with one side this many times as long as the other are dropped."""
    unit: Literal["subwords", "characters"] = "subwords"
    """Language models: what a token is."""
    vocabulary_size: Annotated[int, Field(ge=300, le=2**20)] = 4000
    """A ceiling on the subwords that both languages share."""
    case_marks: bool = False
    """The model sees words in lower case, with marks for their case."""
    protect_spans: bool = False
    """Whatever is not a word, such as a number or an address, passes unchanged. A glossary needs this."""
    vocabulary: str | None = None
    """Another run's `sentencepiece.model`, to use instead of learning one. Runs that share it can form an ensemble."""

    @field_validator("sources", "weights", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _joined(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @property
    def has_marks(self) -> bool:
        return self.case_marks or self.protect_spans


class ModelSettings(Settings):
    task: Literal["translation", "language"] = "translation"
    """What the model is for. `nmt train` and `nmt lm train` set it."""
    attention: str = "bahdanau"
    """`none`, `bahdanau`, `luong-global`, `luong-local-m`, `luong-local-p`, `memory` or `transformer`."""
    score: str | None = None
    """Luong's `dot`, `general` (if unset), `concat`, `location` or `structural`; or, Bahdanau's too, `multi-head`."""
    cell: str = "lstm"
    """The recurrent cell of encoder and decoder: `lstm`, `gru`, `elman`, `linear` or `memory`."""
    embedding_size: Width = 256
    """The width of embeddings, and of the layer before the output. A Transformer's width."""
    hidden_size: Width = 256
    """The width of the decoder's state, or inside a Transformer's feed-forward layers."""
    encoder_size: Width | None = None
    """The width of an encoder state, both directions together; `hidden_size` if unset."""
    attention_size: Width | None = None
    """The width inside additive scores and local-p's predictor; `hidden_size` if unset. Or of a Transformer's heads."""
    layers: Annotated[int, Field(ge=1, le=64)] = 1
    """Layers in the encoder, and in the decoder."""
    heads: Annotated[int, Field(ge=1, le=256)] = 4
    """Of a Transformer, or of the `multi-head` score. They share the attention's width."""
    positions: Literal["sinusoidal", "rotary"] = "sinusoidal"
    """Transformer: waves added to the embeddings, or a rotation of self-attention's queries and keys."""
    bidirectional: bool = True
    """Read the source in both directions."""
    reverse_source: bool = False
    """Read the source from its end."""
    input_feeding: bool = True
    """Luong: feed each step's attentional state to the next."""
    feed_summary: bool = True
    """No attention: the summary enters every step (Cho), not only the first state (Sutskever)."""
    query_sees_word: bool = True
    """Bahdanau: the query also sees the word just written. The paper's does not."""
    readout: Literal["linear", "tanh", "maxout"] = "linear"
    """Bahdanau and no attention: the layer before the output. The paper's is `maxout`."""
    start_from: Literal["both", "backward"] = "both"
    """The encoder directions whose final states start the decoder. Bahdanau et al. use `backward`."""
    window: Width = 10
    """Local attention: D, the subwords on each side of the centre."""
    max_positions: Width = 256
    """The `location` score: positions with a logit of their own. Later ones share the last."""
    memory_span: Width | None = None
    """Gate biases start with memories of 1 to this many steps (chrono initialisation), not at 1."""
    memory_heads: Annotated[int, Field(ge=1, le=256)] = 4
    """`memory` attention: how many memories stand side by side."""
    memory_width: Annotated[int, Field(ge=1, le=1024)] = 32
    """`memory` attention: each of a head's matrices is this wide and this high."""
    memory_depth: Annotated[int, Field(ge=1, le=2)] = 1
    """`memory` attention: 1 is a matrix for each head, and 2 an MLP of two."""
    cache_size: Annotated[int, Field(ge=0, le=MAX_CACHE)] = 0
    """Language models: in scoring and sampling, also attend to this many of the last tokens."""
    tie_embeddings: bool = True
    """One matrix for source, target and output."""
    scale_embeddings: bool = True
    """Multiply embeddings by the root of their width, which multiplies SGD's rate for them by the width."""
    residual: bool = False
    """Add a layer's input to its output: in the encoder where the widths agree, in the decoder above layer 1."""
    residual_embeddings: bool = True
    """With `residual`, the encoder's first layer adds its input too: the embeddings, which can drown its states."""
    layer_norm: bool = False
    """Normalise the outputs of each recurrent layer, and the layer before the output."""
    dropout: Share = 0.1
    """Dropout on embeddings, between layers and before the output."""

    @field_validator("attention", mode="before")
    @classmethod
    def _full_name(cls, value: Any) -> Any:
        return ALIASES.get(value, value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.score and not takes_score(self.attention, self.score):
            raise ValueError(wrong_score(self.attention, self.score))
        if self.bidirectional and self.memory_size % 2 and reads(self.attention, "bidirectional"):
            raise ValueError("model.encoder_size (or model.hidden_size) must be even: two directions share it")
        if self.score == "dot" and self.memory_size != self.hidden_size:
            raise ValueError("the dot score needs model.encoder_size equal to model.hidden_size")
        if self.start_from == "backward" and not self.bidirectional:
            raise ValueError("model.start_from: backward needs model.bidirectional")
        return self

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        shared: dict[str, int] = {}
        if self.score == "multi-head":
            shared["attention_size (or hidden_size)"] = self.attention_size or self.hidden_size
            shared["encoder_size (or hidden_size)"] = self.memory_size
        elif self.attention == "transformer":
            shared["attention_size (or embedding_size)"] = self.heads_size
            if self.positions == "sinusoidal" and self.embedding_size % 2:
                raise ValueError("sinusoidal positions need an even model.embedding_size")
            if self.positions == "rotary" and self.heads_size % (2 * self.heads) == self.heads:
                raise ValueError(f"rotary positions need heads of even width: change model.heads from {self.heads}")
        for name, width in shared.items():
            if width % self.heads:
                raise ValueError(f"model.heads is {self.heads}, and must divide model.{name}, which is {width}")
        return self

    @property
    def heads_size(self) -> int:
        """Of a Transformer's heads together."""
        return self.attention_size or self.embedding_size

    @property
    def kinds(self) -> dict[str, str]:
        """The names that these settings choose from the registries."""
        score = self.score or (self.attention in ATTENTIONS and self.kind.score)
        return {"attention": self.attention, "cell": self.cell} | ({"score": score} if score else {})

    @property
    def kind(self) -> AttentionKind:
        return find_kind("attention", self.attention)

    @property
    def label(self) -> str:
        return f"attention {self.attention}" if self.task == "translation" else f"language model, {self.cell}"

    @property
    def has_attention(self) -> bool:
        return self.kind.attends

    @property
    def memory_size(self) -> int:
        return self.encoder_size or self.hidden_size

    def adds_input(self, encoder_layer: int) -> bool:
        adds_embeddings = self.residual_embeddings and self.embedding_size == self.memory_size
        return self.residual and (encoder_layer > 0 or adds_embeddings)


class TrainingSettings(Settings):
    max_tokens: Count | None = None
    """The budget in target tokens. With several budgets, the first one spent ends the run."""
    max_steps: Count | None = None
    """The budget in updates."""
    epochs: Positive | None = None
    """The budget in passes over the corpus."""
    seed: Seed = 1
    """Seeds the weights, the order of batches and dropout."""
    batch_tokens: Count = 1800
    """Target tokens in an update, over all devices."""
    truncation: Annotated[int, Field(ge=1, le=2**16)] = 128
    """Language models: the steps that the gradient goes back. A batch holds this many tokens of each of its streams."""
    accumulate: Count | None = None
    """Pieces that each device cuts its share of a batch into; as few as its memory allows if unset."""
    optimizer: Literal["muon", "adam", "adadelta", "sgd"] = "muon"
    """`muon` is Muon for the hidden matrices and Adam for the rest."""
    learning_rate: Annotated[Factor, Field(gt=0)] = 0.004
    """The peak rate."""
    warmup: Share = 0.03
    """The share of the budget over which the rate rises from zero."""
    decay: Annotated[float, Field(ge=0, le=1)] = 0.7
    """The share of the budget, at its end, over which the rate falls linearly."""
    weight_decay: Factor = 0.0
    """Weight decay on matrices."""
    clip_norm: Positive = 1.0
    """The largest gradient norm."""
    normalize_by: Literal["tokens", "sentences"] = "tokens"
    """What a batch's summed loss is divided by. The papers' rates assume `sentences`."""
    label_smoothing: Share = 0.1
    """The probability spread evenly over the vocabulary."""
    output_samples: Annotated[int, Field(ge=2, le=2**20)] | None = None
    """Train each target against this many subwords, drawn for each batch; against all if unset."""
    count_embeddings: bool = False
    """Start the embeddings from counts of the corpus's neighbours and translations, not at random."""
    short_first: Share = 0.0
    """The share of the budget, at its start, over which the longest sentence grows to the cap."""
    average: Share = 0.0
    """Validate and keep a moving average of the weights, with this decay a step; 0 is off."""
    precision: Literal["auto", "float32", "bf16", "fp16"] = "auto"
    """Of matrix products. `auto` is bf16 where the hardware has it, else fp16 on a GPU and float32 on a CPU."""
    fast: bool = True
    """Use the fast arithmetic; off runs the plain definition."""
    graphs: Annotated[Literal["auto"] | bool, BeforeValidator(_switch)] = "auto"
    """Replay each update as a CUDA graph, in a few fixed shapes. A CPU only computes in them. `auto` is off for now."""
    validations: Count = 5
    """Validations over the budget, evenly spaced, the last at its end."""
    tokenize: str | None = None
    """sacreBLEU's tokenizer for validation, as in `nmt eval --tokenize`; by the target language if unset."""
    patience: Count | None = None
    """Stop after this many validations in a row without a new best."""
    report_every: Count = 50
    """Steps between rows of `log.jsonl`."""
    save_every: Count = 2000
    """Steps between saves."""
    save_minutes: Positive = 5.0
    """Minutes between saves."""
    keep_checkpoints: Annotated[int, Field(ge=0)] = 0
    """Keep the weights of the last so many validations, each as a run folder under `checkpoints/`."""
    tensorboard: bool = False
    """Also log to the run's `tensorboard` folder."""
    init: str | None = None
    """A run whose weights and vocabulary this one starts from."""

    @model_validator(mode="after")
    def _decay_fits(self) -> Self:
        if self.weight_decay and self.optimizer == "adadelta":  # It could not leave a skipped step's decay out.
            raise ValueError("adadelta takes no weight decay: set training.weight_decay to 0")
        return self

    @property
    def budgets(self) -> list[float | None]:
        return [getattr(self, name) for name in BUDGETS]


class SearchSettings(Settings):
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] = 5
    """Hypotheses kept per sentence; 1 is greedy."""
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    """Alpha of Wu et al."""
    coverage_penalty: Factor = 0.0
    """Beta of Wu et al."""
    max_output_ratio: Annotated[float, Field(gt=0, le=100)] = 2.0
    """An output stops at this many subwords per source subword, plus 10."""
    sample: bool = False
    """Draw each subword at random instead of searching."""
    temperature: Annotated[float, Field(ge=1e-4, le=MAX_FACTOR)] = 1.0
    """Sampling: divides the logits."""
    top_k: Count | None = None
    """Sampling: draw among this many of the likeliest subwords."""
    seed: Seed = 1
    """Sampling: the seed."""
    fast: bool = True
    """Use the fast arithmetic; off runs the plain definition."""


class PluginRecord(Settings):
    """A kind of the user's that a run was trained with."""

    setting: str
    name: str
    file: str | None  # None if a script or a notebook registered it.
    digest: str


class Config(Settings):
    format: int = FORMAT
    preset: str | None = None
    """The preset that these settings start from."""
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    search: SearchSettings = SearchSettings()
    plugins: list[PluginRecord] = []

    @model_validator(mode="after")
    def _kinds_fit(self) -> Self:
        """A stored run can be read without its plug-ins. The first release recorded none for a user's score."""
        recorded = {(record.setting, record.name) for record in self.plugins}
        for setting, name in self.model.kinds.items():
            if setting != "score" and name not in REGISTRIES[setting] and (setting, name) not in recorded:
                raise ValueError(unknown_kind(setting, name))
        attention = self.model.attention
        if self.search.coverage_penalty and attention in ATTENTIONS and not self.model.has_attention:
            raise ValueError(f"search.coverage_penalty needs attention, and model.attention is {attention}")
        return self
