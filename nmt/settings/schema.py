"""Declares every setting: its type, default, rules and meaning. A new setting needs no entry anywhere else.

A default is what a stored file means by leaving the key out, so it never changes: better values go into the presets.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from nmt.settings.fields import (
    MAX_FACTOR,
    Count,
    Factor,
    Fraction,
    Positive,
    Rules,
    Seed,
    Settings,
    TaskName,
    Width,
    setting,
)
from nmt.settings.kinds import (
    ALIASES,
    ATTENTIONS,
    REGISTRIES,
    AttentionKind,
    find_kind,
    reads,
    resolve,
    takes_score,
    unknown_kind,
    wrong_score,
)

FORMAT = 1
MAX_BEAM = 1000
MAX_CACHE = 20_000
MAX_WEIGHT = 1000


def _switch(value: Any) -> Any:
    try:
        return value if value == "auto" else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"training.graphs takes auto, true or false, not {value!r}") from None


MARK_SETTINGS = ("case_marks", "protect_spans")
BUDGETS = ("max_tokens", "max_steps", "epochs")


class DataSettings(Settings):
    usual_rules = Rules(only_for="translation", fixed=True, shapes_data=True)

    # A run compares the pairs themselves, so `sources` and `columns` may change as long as those do not.
    sources: list[str] = setting(
        ["demo"], only_for=None, fixed=False, shapes_data=False, identifies_run=False, shared=True
    )
    """The corpora, as `--data` names them. A student may have none."""
    langs: str | None = setting(None, defines_weights=True, shapes_data=False, shared=True)
    """`SRC-TGT`, or `SRC:TGT` where a code holds a hyphen."""
    encoding: str | None = setting(None, only_for=None, shapes_data=False, shared=True)
    """The text encoding of the corpus files. If unset, it is UTF-8, or what a byte order mark says."""
    columns: str | None = setting(None, fixed=False, shapes_data=False, identifies_run=False, shared=True)
    """`SRC,TGT`: a table's source and target columns, by header or by number from 1."""
    weights: list[Annotated[float, Field(gt=0, le=MAX_WEIGHT)]] | None = None
    """For each corpus, how many times its pairs are seen in an epoch. If unset, once."""
    monolingual: str | None = setting(None, shapes_data=False, shared=True, is_path=True)
    """Text in the target language, to be back-translated and trained on."""
    reverse: str | None = setting(None, shapes_data=False, shared=True, is_path=True)
    """The run that back-translates the text of `monolingual`."""
    teacher: str | None = setting(None, shapes_data=False, shared=True, is_path=True)
    """A model whose translations are trained on: those of `texts`, or else of the corpora's sources."""
    texts: list[str] | None = setting(None, shapes_data=False, shared=True, is_path=True)
    """Plain text or documents in the source language, for the teacher to translate."""
    teacher_beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] | None = setting(None, shapes_data=False, shared=True)
    """The teacher's beam. If unset, a run or an export has its own, and a pretrained translator is greedy."""
    clean: bool = False
    """Clean the training pairs by the rules of `nmt clean`."""
    max_pairs: Count | None = None
    """Train on this many pairs, drawn from the whole corpus."""
    join: Annotated[int, Field(ge=1, le=64)] = setting(1, shapes_data=False)
    """Join between 1 and this many pairs into each training line."""
    max_length: Count = 50
    """The training cap: pairs with a longer source, in words, are dropped."""
    cap_target: bool = False
    """Pairs whose target is longer than `max_length` are dropped too, as in the papers."""
    max_ratio: Annotated[float, Field(ge=1)] = 3.0
    """Pairs with one side this many times as long as the other are dropped."""
    unit: Literal["subwords", "characters"] = setting(
        "subwords", only_for="language", inherited=True, defines_weights=True
    )
    """Language models: what a token is."""
    vocabulary_size: Annotated[int, Field(ge=300, le=2**20)] = setting(4000, only_for=None, inherited=True)
    """The most subwords in the vocabulary, which both languages share."""
    case_marks: bool = setting(False, inherited=True, defines_weights=True, shared=True)
    """The model sees words in lower case, with a special token for their case."""
    protect_spans: bool = setting(False, inherited=True, defines_weights=True, shared=True)
    """Whatever is not a word, such as a number or an address, passes unchanged. A glossary needs this."""
    vocabulary: str | None = setting(None, shapes_data=False, identifies_run=False, shared=True, is_path=True)
    """Another run's `sentencepiece.model`, to use instead of learning one. Runs that share it can form an ensemble."""

    @field_validator("sources", "weights", "texts", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _joined(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not (self.sources or self.teacher):
            raise ValueError("data.sources needs at least one corpus")
        return self

    @property
    def is_demo(self) -> bool:
        """Whether the corpus is the built-in one."""
        return self.sources == ["demo"]

    @property
    def has_marks(self) -> bool:
        return self.case_marks or self.protect_spans


class ModelSettings(Settings):
    usual_rules = Rules(only_for="translation", fixed=True, inherited=True, defines_weights=True)

    task: TaskName = setting("translation", only_for=None)
    """What the model is for. `nmt train` and `nmt lm train` set it."""
    attention: str = "bahdanau"
    """`none`, `bahdanau`, `luong-global`, `luong-local-m`, `luong-local-p`, `memory` or `transformer`."""
    score: str | None = None
    """For Luong: `dot`, `general` (if unset), `concat`, `location` or `structural`. Also for Bahdanau: `multi-head`."""
    cell: str = setting("lstm", only_for=None)
    """The recurrent cell of encoder and decoder: `lstm`, `gru`, `elman`, `linear` or `memory`."""
    embedding_size: Width = setting(256, only_for=None)
    """The width of the embeddings and of the layer before the output. For a Transformer, the model's width."""
    hidden_size: Width = setting(256, only_for=None)
    """The width of the decoder's state. For a Transformer, that of the feed-forward layers."""
    encoder_size: Width | None = None
    """The width of an encoder state, both directions together; `hidden_size` if unset."""
    attention_size: Width | None = None
    """The width inside additive scores and local-p (`hidden_size` if unset), or of all a Transformer's heads."""
    layers: Annotated[int, Field(ge=1, le=64)] = setting(1, only_for=None)
    """Layers in the encoder, and in the decoder."""
    heads: Annotated[int, Field(ge=1, le=256)] = 4
    """The heads of a Transformer or of the `multi-head` score. They divide the attention's width between them."""
    positions: Literal["sinusoidal", "rotary"] = "sinusoidal"
    """Transformer: the position encoding."""
    bidirectional: bool = True
    """Read the source in both directions."""
    reverse_source: bool = False
    """Read the source from its end."""
    input_feeding: bool = True
    """Luong: feed each step's attentional state to the next."""
    feed_summary: bool = True
    """No attention: the encoder's fixed vector enters every step (Cho), not only the first state (Sutskever)."""
    query_sees_word: bool = True
    """Bahdanau: the query also sees the word just written. The paper's does not."""
    readout: Literal["linear", "tanh", "maxout"] = "linear"
    """Bahdanau and no attention: the layer before the output. The paper's is `maxout`."""
    start_from: Literal["both", "backward"] = "both"
    """The encoder directions whose final states start the decoder. Bahdanau et al. use `backward`."""
    window: Width = setting(10, defines_weights=False)
    """Local attention: D, the subwords on each side of the centre."""
    max_positions: Width = 256
    """The `location` score: positions with a logit of their own. Later ones share the last."""
    memory_span: Width | None = setting(None, only_for=None, defines_weights=False)
    """Chrono initialisation: the gate biases start so that units remember for 1 to this many steps."""
    memory_heads: Annotated[int, Field(ge=1, le=256)] = 4
    """`memory` attention: the number of heads, each with a memory of its own."""
    memory_width: Annotated[int, Field(ge=1, le=1024)] = 32
    """`memory` attention: each of a head's matrices is this wide and this high."""
    memory_depth: Annotated[int, Field(ge=1, le=2)] = 1
    """`memory` attention: 1 is a matrix for each head, and 2 an MLP of two."""
    cache_size: Annotated[int, Field(ge=0, le=MAX_CACHE)] = setting(0, only_for="language", defines_weights=False)
    """Language models: the neural cache, which attends to this many past tokens in scoring and sampling."""
    tie_embeddings: bool = setting(True, only_for=None)
    """Use one matrix for the source embeddings, the target embeddings and the output layer."""
    scale_embeddings: bool = True
    """Multiply embeddings by the square root of their width. With SGD, that makes them learn much faster."""
    residual: bool = setting(False, only_for=None)
    """Add a layer's input to its output: in the encoder where the widths agree, in the decoder above layer 1."""
    residual_embeddings: bool = True
    """With `residual`, also add the embeddings to the first encoder layer's output, which they can dominate."""
    layer_norm: bool = setting(False, only_for=None)
    """Normalise the outputs of each recurrent layer, and the layer before the output."""
    dropout: Fraction = setting(0.1, only_for=None, defines_weights=False)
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
        """The width of all a Transformer's heads together."""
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
    def cell_class(self) -> Any:
        return find_kind("cell", self.cell)

    @property
    def score_class(self) -> Any:
        return find_kind("score", self.kinds["score"])

    @property
    def window_class(self) -> Any:
        """The class of a local attention's window, or None."""
        return resolve(self.kind.window)

    @property
    def label(self) -> str:
        return f"attention {self.attention}" if self.task == "translation" else f"language model, {self.cell}"

    @property
    def has_attention(self) -> bool:
        return self.kind.attends

    @property
    def memory_size(self) -> int:
        """The width of an encoder state. It has nothing to do with the `memory` attention."""
        return self.encoder_size or self.hidden_size

    def adds_input(self, encoder_layer: int) -> bool:
        adds_embeddings = self.residual_embeddings and self.embedding_size == self.memory_size
        return self.residual and (encoder_layer > 0 or adds_embeddings)


class TrainingSettings(Settings):
    usual_rules = Rules()

    max_tokens: Count | None = None
    """The budget in target tokens. With several budgets, the first one spent ends the run."""
    max_steps: Count | None = None
    """The budget in updates."""
    epochs: Positive | None = None
    """The budget in passes over the corpus."""
    seed: Seed = setting(1, fixed=True, shared=True)
    """Seeds the weights, the order of batches and dropout."""
    batch_tokens: Count = setting(1800, fixed=True)
    """Target tokens in an update, over all devices."""
    truncation: Annotated[int, Field(ge=1, le=2**16)] = setting(128, only_for="language", fixed=True)
    """Language models: the length of truncated backpropagation through time, in tokens."""
    accumulate: Count | None = setting(None, identifies_run=False)
    """Gradient accumulation: the micro-batches per device and update. If unset, as few as memory allows."""
    optimizer: Literal["muon", "adam", "adadelta", "sgd"] = setting("muon", fixed=True)
    """`muon` is Muon for the hidden matrices and Adam for the rest."""
    learning_rate: Annotated[Factor, Field(gt=0)] = 0.004
    """The peak learning rate."""
    warmup: Fraction = 0.03
    """The fraction of the budget over which the learning rate rises from zero."""
    decay: Annotated[float, Field(ge=0, le=1)] = 0.7
    """The fraction of the budget, at its end, over which the learning rate falls linearly."""
    weight_decay: Factor = 0.0
    """Weight decay on matrices."""
    clip_norm: Positive = 1.0
    """The largest gradient norm."""
    normalize_by: Literal["tokens", "sentences"] = "tokens"
    """What a batch's summed loss is divided by. The papers' rates assume `sentences`."""
    label_smoothing: Fraction = 0.1
    """The probability spread evenly over the vocabulary."""
    output_samples: Annotated[int, Field(ge=2, le=2**20)] | None = None
    """Sampled softmax: the subwords drawn for each batch. If unset, the full softmax is used."""
    count_embeddings: bool = setting(False, only_for="translation")
    """Initialise the embeddings from co-occurrence counts in the corpus, not at random."""
    short_first: Fraction = setting(0.0, only_for="translation")
    """Length curriculum: the fraction of the budget over which the longest sentence grows to `data.max_length`."""
    average: Fraction = setting(0.0, fixed=True)
    """Validate and keep a moving average of the weights, with this decay a step; 0 is off."""
    precision: Literal["auto", "float32", "bf16", "fp16"] = "auto"
    """The precision of matrix products. `auto` is bf16 if the hardware has it, else fp16 (GPU) or float32 (CPU)."""
    fast: bool = True
    """Use the fast backend. If off, the model runs exactly as it is written."""
    graphs: Annotated[Literal["auto"] | bool, BeforeValidator(_switch)] = "auto"
    """Pad batches to a few fixed shapes, and on a GPU replay each update as a CUDA graph. `auto` is off for now."""
    validations: Count = 5
    """Validations over the budget, evenly spaced, the last at its end."""
    tokenize: str | None = setting(None, only_for="translation", fixed=True)
    """sacreBLEU's tokenizer for validation, as in `nmt eval --tokenize`; by the target language if unset."""
    patience: Count | None = setting(None, shared=True)
    """Early stopping: stop after this many validations in a row without a new best."""
    report_every: Count = setting(50, identifies_run=False)
    """Steps between rows of `log.jsonl`."""
    save_every: Count = setting(2000, identifies_run=False)
    """Steps between saves."""
    save_minutes: Positive = setting(5.0, identifies_run=False)
    """Minutes between saves."""
    keep_checkpoints: Annotated[int, Field(ge=0)] = setting(0, identifies_run=False)
    """Keep the weights of the last so many validations, each as a run folder under `checkpoints/`."""
    tensorboard: bool = setting(False, identifies_run=False)
    """Also log to the run's `tensorboard` folder."""
    init: str | None = setting(None, fixed=True, shared=True, is_path=True)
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
    usual_rules = Rules(only_for="translation", identifies_run=False)

    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] = 5
    """Hypotheses kept per sentence; 1 is greedy."""
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    """The length penalty, alpha in Wu et al. 2016. A higher one favours longer translations."""
    coverage_penalty: Factor = 0.0
    """The coverage penalty, beta in Wu et al. 2016. It favours translations that attend to the whole source."""
    max_output_ratio: Annotated[float, Field(gt=0, le=100)] = 2.0
    """An output stops at this many subwords per source subword, plus 10."""
    sample: bool = False
    """Draw each subword at random instead of searching."""
    temperature: Annotated[float, Field(ge=1e-4, le=MAX_FACTOR)] = setting(1.0, only_for=None)
    """Sampling: divides the logits."""
    top_k: Count | None = setting(None, only_for=None)
    """Sampling: draw among this many of the likeliest subwords."""
    seed: Seed = setting(1, only_for=None)
    """Sampling: the seed."""
    fast: bool = setting(True, only_for=None)
    """Use the fast backend. If off, the model runs exactly as it is written."""


class PluginRecord(Settings):
    """An attention, score or cell from a plug-in, with which a run was trained."""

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
    plugins: list[PluginRecord] = Field(default_factory=list)

    @model_validator(mode="after")
    def _kinds_fit(self) -> Self:
        """Refuses unknown names, but lets a stored run be read without its plug-ins. A score is checked when used."""
        recorded = {(record.setting, record.name) for record in self.plugins}
        for part, name in self.model.kinds.items():
            if part != "score" and name not in REGISTRIES[part] and (part, name) not in recorded:
                raise ValueError(unknown_kind(part, name))
        attention = self.model.attention
        if self.search.coverage_penalty and attention in ATTENTIONS and not self.model.has_attention:
            raise ValueError(f"search.coverage_penalty needs attention, and model.attention is {attention}")
        return self
