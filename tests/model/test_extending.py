"""Users' own kinds: the manual's plug-in, and whatever else a subclass may do."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from agreement import assert_fast_equals_plain, assert_matches_oracle
from models import assert_same_run, random_model, random_pairs, toy_flags, train_toy, weights_in
from oracle import Oracle
from torch import nn
from torch.nn.utils import parametrizations

import nmt as api
from nmt.backends import Backend
from nmt.backends.fast import FastOps
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model.attention import Additive, General, Monotonic, Score
from nmt.model.cells import LSTM, Cell, Linear
from nmt.model.decoder import FixedVector, Luong
from nmt.model.ops import Ops, linear_layer
from nmt.probes.capacity import CopyExperiment
from nmt.runs.checkpoint import load_tensors, save_tensors
from nmt.runs.folder import Run
from nmt.settings.kinds import SCORES
from nmt.settings.plugins import plugin_digest, plugin_records
from nmt.settings.schema import ModelSettings, SearchSettings
from nmt.support.processes import WORKER_SETUP

pytestmark = pytest.mark.usefixtures("own_kinds")
PAIRS = random_pairs([(3, 5), (19, 2), (1, 8), (6, 5), (0, 0)])
MANUAL = (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8")


@pytest.fixture
def coverage_file(tmp_path):
    (tmp_path / "coverage.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    return tmp_path / "coverage.py"


class CoverageOracle(Oracle):
    def scores(self, query, states, word):
        name = "decoder.attention.score"
        inner = self.affine(f"{name}.query", query) + np.outer(self.coverage, self.w[f"{name}.covered"])
        return np.tanh(inner + [self.affine(f"{name}.key", h) for h in states]) @ self.w[f"{name}.vector"]

    def weights(self, query, states, word, t):
        self.coverage = self.coverage if t else np.zeros(len(states))
        weights = super().weights(query, states, word, t)
        self.coverage = self.coverage + weights
        return weights


def assert_search_agrees_with_forcing(model):
    sources, ensemble = [[4, 5, 6, 7, 8], [9], [5, 5, 4]], Ensemble([model.eval()], Backend())
    settings = SearchSettings(beam=3, max_output_ratio=0.5)
    for source, found in zip(sources, Search(ensemble.start(sources), sources, settings, 3).run(), strict=True):
        forced = ensemble.force([(source, one.ids) for one in found])
        assert list(map(sum, forced)) == pytest.approx([one.log_prob for one in found], abs=1e-6)


@pytest.mark.parametrize("input_feeding", [True, False])
@pytest.mark.parametrize("attention", ["luong-global", "luong-local-m", "luong-local-p"])
def test_the_manuals_coverage_equals_the_oracle(attention, input_feeding, coverage_file):
    api.load_plugin(coverage_file)
    model = random_model(attention=attention, score="coverage", input_feeding=input_feeding)
    assert_matches_oracle(model, PAIRS, CoverageOracle)
    assert_fast_equals_plain(model, PAIRS)
    assert_search_agrees_with_forcing(model)


def test_a_plugin_works_in_every_command_and_is_never_loaded_unasked(coverage_file, short_corpus, nmt, tmp_path):
    plugin, texts = ["--plugin", "coverage.py"], ["--src", short_corpus / "test.en", "--ref", short_corpus / "test.fr"]
    training = ["train", *toy_flags(short_corpus), "--attention", "luong", "--score", "coverage", "--max-steps", 4]
    assert "--plugin" in nmt(*training, status=2).stderr
    assert "slower" not in nmt(*training, *plugin).stderr
    assert len(nmt("translate", *plugin, stdin="He sees us.\n\n").stdout.splitlines()) == 2
    assert len(nmt("score", *texts, *plugin).stdout.splitlines()) == 12
    assert re.fullmatch(r"(\d+-\d+[ \n])+", nmt("align", *texts, *plugin).stdout)
    assert ["Translating" in nmt("eval", "--beam", 1, *plugin).stderr for _ in range(2)] == [True, False]

    (run,) = (tmp_path / "runs").iterdir()
    (record,) = json.loads(nmt("info", "--json").stdout)["settings"]["plugins"]
    assert run.name.endswith("-coverage") and (record["name"], record["file"]) == ("coverage", str(coverage_file))
    coverage_file.write_text(coverage_file.read_text() + "\nopen('imported', 'w')\n")
    resuming, tuning = ["train", "--resume", "--out", run], ["train", "--init", run]
    for command in (["translate"], ["eval", "--beam", 1], resuming, tuning):
        assert f"Give --plugin {coverage_file}" in nmt(*command, status=1).stderr
    assert not (tmp_path / "imported").exists()
    changed = nmt("eval", "--beam", 1, *plugin).stderr
    assert "Translating" in changed and changed.count("coverage.py has changed") == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "no such file"),
        ("x = 1\ny = z", "mine.py, line 2: NameError"),
        ("def (", r"SyntaxError.*line 1"),
        ("import nmt\nnmt.register('x')(int)", "subclass of Score"),
        ("import nmt\nnmt.register('a/b')", "folder's name"),
        ("import nmt, nmt.model.cells as c\nnmt.register('gru')(c.LSTM)", "built-in cell"),
    ],
)
def test_a_bad_plugin_is_refused_by_its_cause(code, message, tmp_path):
    if code:
        (tmp_path / "mine.py").write_text(code)
    with pytest.raises(api.NmtError, match=message):
        api.load_plugin(tmp_path / "mine.py")


class Backwards(Monotonic):
    def centre(self, ops, states, time, lengths):
        return (lengths - 1 - time).clamp(min=0).expand(states.shape[:2])


class Leaky(LSTM):
    def step(self, ops, from_input, state):
        output, memory = super().step(ops, from_input, state)
        return output, memory / 2


class Squashed(Linear):
    def step(self, ops, from_input, state):
        return (super().step(ops, from_input, state)[0].tanh(),)


class Hebbian(Cell):
    """Its second part is a matrix for each row."""

    def zero_state(self, rows):
        return (*super().zero_state(rows), self.input.weight.new_zeros(rows, self.size, self.size))

    def step(self, ops, from_input, state):
        recalled = (state[1] @ state[0][..., None])[..., 0]
        output = ops.tanh(from_input + ops.linear(state[0], self.state) + recalled)
        return output, 0.9 * state[1] + 0.1 * output[:, :, None] * output[:, None]


def negated(base):
    class Negated(base):
        def step(self, ops, memory, state, word):
            step = super().step(ops, memory, state, word)
            return step._replace(outputs=tuple(-part for part in step.outputs))

    return Negated


class Rectified(Luong):
    def advance(self, *arguments):
        state, top = super().advance(*arguments)
        return state, top.relu()


class MeanPooled(FixedVector):
    def start(self, ops, states, finals, lengths):
        memory, state = super().start(ops, states, finals, lengths)
        return memory._replace(values=states.sum(1, keepdim=True) / lengths[:, None, None]), state


class Positional(General):
    def forward(self, ops, queries, keys):
        return super().forward(ops, queries, keys) + torch.arange(keys.shape[1]).sin()


class TwoHeads(Additive):
    def __init__(self, settings):
        super().__init__(settings)
        self.other = nn.Parameter(torch.randn_like(self.vector))

    def forward(self, ops, queries, keys):
        with torch.no_grad():  # A use without a gradient must not cost the later ones theirs.
            ops.additive(queries, keys, self.vector)
        return ops.additive(queries, keys, self.vector) * ops.additive(queries, keys, self.other)


class Doubling(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


@pytest.mark.parametrize(
    ("setting", "kind", "others", "like"),
    [
        ("attention", Backwards, {}, "luong-local-m"),
        ("attention", negated(Luong), {"input_feeding": False}, "luong-global"),
        ("attention", negated(FixedVector), {}, "none"),
        ("attention", Rectified, {"input_feeding": False}, "luong-global"),
        ("attention", MeanPooled, {}, "none"),
        ("score", Positional, {"attention": "luong-local-m"}, "general"),
        ("cell", Leaky, {"attention": "none"}, "lstm"),
        ("cell", Squashed, {"attention": "none"}, "linear"),
        ("cell", Hebbian, {"layers": 2}, "elman"),
        ("score", TwoHeads, {"attention": "luong"}, "concat"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_subclass_is_itself_on_the_fast_path_in_a_batch_and_in_search(setting, kind, others, like):
    api.register("mine")(kind)
    model, parent = (random_model(**{setting: name}, **others) for name in ("mine", like))
    assert_fast_equals_plain(model, PAIRS)
    assert_search_agrees_with_forcing(model)
    together, by_parent = (Ensemble([each], Backend()).force(PAIRS) for each in (model, parent))
    assert together[0] != pytest.approx(by_parent[0], abs=1e-4)
    for pair, expected in zip(PAIRS, together, strict=True):
        assert Ensemble([model], Backend()).force([pair])[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("ops", [Ops, FastOps])
def test_a_layers_own_forward_hook_or_parametrization_counts(ops):
    hooked, inputs, targets = linear_layer(3, 5), torch.randn(4, 3), torch.tensor([0, 1, 4, 4])
    hooked.register_forward_hook(lambda layer, inputs, outputs: outputs + inputs[0][:, :1] ** 2 * torch.arange(5))
    for layer in (Doubling(3, 5), hooked, parametrizations.weight_norm(linear_layer(3, 5))):
        torch.testing.assert_close(ops().linear(inputs, layer), layer(inputs))
        expected = nn.functional.cross_entropy(layer(inputs), targets, reduction="sum")
        torch.testing.assert_close(ops().cross_entropy(inputs, layer, targets, 0)[0], expected)


class Odd(General):
    def __init__(self, settings):
        super().__init__(settings)
        self.frozen, self.unused = (nn.Parameter(torch.ones(16, 16), requires_grad=learns) for learns in (False, True))
        self.cube = nn.Parameter(torch.zeros(2, 16, 16))
        self.register_buffer("batches", torch.zeros(()))

    def keys(self, ops, states):
        self.batches += self.training
        return super().keys(ops, states) + states @ self.cube.sum(0) + self.frozen.mean() / (1 + self.batches)


@pytest.mark.parametrize("average", [0, 0.5])
def test_frozen_unused_and_cubic_weights_train_and_buffers_are_saved(average, short_corpus, tmp_path):
    api.register("odd")(Odd)
    settings = {"training.average": average, "training.validations": 1}
    options = {"attention": "luong", "score": "odd", "max_steps": 5, "resume": True}
    whole = train_toy(short_corpus, tmp_path / "whole", settings, **options)
    train_toy(short_corpus, tmp_path / "halves", settings, **options, max_minutes=0)
    assert_same_run(train_toy(short_corpus, tmp_path / "halves", settings, **options), whole)
    own = {name.rpartition(".")[2]: value for name, value in weights_in(whole).items() if ".score." in name}
    assert own["batches"] == 5 and own["cube"].abs().min() > 0 and (own["frozen"] * own["unused"] == 1).all()

    translated = api.Translator.load(whole).translate(["He sees us."])
    tensors, metadata = load_tensors(Run(whole).weights_file)  # As the first release saved it.
    metadata = {name: metadata[name] for name in ("started", "step", "parameters")}
    save_tensors(Run(whole).weights_file, {name: tensors[name] for name in tensors if "batches" not in name}, metadata)
    assert api.Translator.load(whole).translate(["He sees us."]) == translated


def test_a_plugin_that_the_fast_path_gets_wrong_is_caught_on_a_cpu(short_corpus, tmp_path, capsys):
    class Wayward(General):
        def forward(self, ops, queries, keys):
            return super().forward(ops, queries, keys) * (9 if isinstance(ops, FastOps) else 1)

    api.register("wayward")(Wayward)
    options = {"attention": "luong", "score": "wayward", "max_steps": 3}
    checked = train_toy(short_corpus, tmp_path / "checked", **options)
    assert "differs from the plain one" in capsys.readouterr().err
    assert_same_run(checked, train_toy(short_corpus, tmp_path / "plain", {"training.fast": False}, **options))
    pair = ["He sees us."], ["Il nous voit."]
    with torch.inference_mode():
        assert api.Translator.load(checked).score(*pair) == api.Translator.load(checked, fast=False).score(*pair)


def test_a_probe_checks_the_fast_path_too(capsys):
    @api.register("headed")
    class Headed(Luong):
        def features(self, ops, outputs, embedded):
            heads = outputs[0].view(len(embedded), 2, 4, -1)  # The fast `dot` takes three dimensions only.
            return ops.dot(heads, heads).flatten(1)

    assert len(CopyExperiment("headed", "lstm", 4, 1, [2], 9).run(torch.device("cpu"))["copies"]) == 1
    assert "the fast path failed" in capsys.readouterr().err


def test_a_score_that_is_replaced_in_python_does_not_meet_its_old_translations(short_corpus, tmp_path, capsys):
    def translates(sign):
        api.register("signed")(type("Signed", (Score,), {"queries": lambda self, ops, states: sign * states}))
        if not Run(tmp_path).exists:
            train_toy(short_corpus, tmp_path, attention="luong", score="signed", max_steps=1)
        for _ in range(2):
            api.evaluate(tmp_path, beam=1)
        return capsys.readouterr().err.count("Translating")

    assert translates(1) == translates(-1) == 1


MINE = ModelSettings(attention="luong", score="mine")


def test_a_built_in_score_that_a_user_has_replaced_is_recorded():
    settings = ModelSettings(attention="luong")
    assert plugin_records(settings) == []
    SCORES["general"] = TwoHeads
    assert [record.name for record in plugin_records(settings)] == ["general"]


def score_file(path, base, module="nmt.model.attention"):
    path.write_text(f"import nmt\nfrom {module} import {base}\n@nmt.register('mine')\nclass Mine({base}): pass\n")
    return path


def test_the_last_to_register_a_name_has_it_and_is_recorded(tmp_path):
    first, second = score_file(tmp_path / "first.py", "General"), score_file(tmp_path / "second.py", "Additive")
    for file in (first, second, first):
        api.load_plugin(file)
    assert issubclass(SCORES["mine"], General) and plugin_records(MINE)[0].file == str(first)
    api.register("mine")(TwoHeads)
    assert plugin_records(MINE)[0].file is None


def test_workers_get_a_plugin_as_it_was_loaded(tmp_path):
    api.load_plugin(score_file(tmp_path / "mine.py", "General"))
    digest, (repeat,) = plugin_digest(MINE), WORKER_SETUP
    score_file(tmp_path / "mine.py", "Additive")
    del SCORES["mine"]
    repeat()
    assert issubclass(SCORES["mine"], General) and plugin_digest(MINE) == digest


def test_a_plugin_imports_a_base_beside_it_and_its_digest_follows_that(tmp_path):
    def digest(text):
        (tmp_path / "my_bases.py").write_text(f"from nmt.model.attention import Score\nclass Base(Score): {text}\n")
        api.load_plugin(score_file(tmp_path / "mine.py", "Base", "my_bases"))
        found = plugin_digest(MINE)
        del sys.modules["my_bases"]
        return found

    assert digest("pass") == digest("pass") != digest("scale = 2")


@pytest.mark.parametrize("module", ["my_scale", "my_tools.scale"])
def test_a_cache_key_follows_any_module_that_a_plugin_imports_from_its_folder(module, tmp_path):
    """The module defines no class of the plug-in, but cached translations would be wrong after a change to it."""
    helper = tmp_path / f"{module.replace('.', '/')}.py"
    helper.parent.mkdir(exist_ok=True)
    plugin = score_file(tmp_path / "mine.py", "General")
    plugin.write_text(f"import {module}\n{plugin.read_text()}")

    def digests(scale):
        helper.write_text(f"SCALE = {scale}\n")
        api.load_plugin(plugin)
        found = plugin_digest(MINE), plugin_records(MINE)
        for name in {module, module.partition(".")[0]}:
            del sys.modules[name]
        return found

    (key, records), (changed_key, changed_records) = digests(1), digests(20)
    assert key == digests(1)[0] != changed_key
    assert records == changed_records  # Stored studies compare these, and must still continue.
