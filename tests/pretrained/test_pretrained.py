"""Pretrained translators, on tiny models that know the pairs of `tiny_pretrained` by heart."""

import errno
import json
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from importlib.util import find_spec

import pytest
from in_process import run_in_process
from local_hub import Hub, start_hub
from models import train_toy
from server import Server

from nmt import NmtError, Translator, evaluate
from nmt.decoding.review import is_foreign
from nmt.pretrained.families import Description
from nmt.runs.folder import Run
from nmt.runs.lineage import learned_from
from nmt.runs.opening import open_translator
from nmt.support.files import cache_folder

pytestmark = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra `pretrained`")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Returns a family's folder and a log-probability. Only a process that runs these tests imports `transformers`."""
    from tiny_pretrained import build

    base = tmp_path_factory.mktemp("pretrained")
    return cache(lambda family: (base / family, build(family, base / family)))


@pytest.fixture
def t5(built):
    return built("t5")[0]


@pytest.fixture
def t5_copy(t5, tmp_path):
    return shutil.copytree(t5, tmp_path / "copy")


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", ["t5", "marian", "m2m100", "nllb"])
def test_each_family_writes_what_it_learned_in_the_language_asked_for(family, built):
    folder, log_prob = built(family)
    translator = Translator.load(folder, langs="en-de", threads=1)
    lines = ["He sees us. I read books.", "", "Open https://a.org/?b=1 now.", "Open Ñandú now."]
    assert translator.translate(lines) == [
        "Er sieht uns. Bücher lese ich.",
        "",
        "Jetzt https://a.org/?b=1 laden.",
        "Jetzt Ñandú laden.",
    ]
    assert translator.translate(["He sees books."]) == ["Er sieht Öl."]
    assert translator.translate_whole(["Open </s> now."]) == ["Jetzt </s> laden."]
    assert translator.translate(["1,500", "cats"], glossary={"cats": "Miezen"}) == ["1.500", "Miezen"]
    assert translator.translate(["He has 12 cats."], beam=1) == ["Er hat 12 Katzen."]
    assert translator.translate(["Open cats now."], glossary={"cats": "Miezen"}) == ["Jetzt Miezen laden."]
    assert translator.translate_text("# He *sees* us.\n", "markdown").replace("*", "") == "# Er sieht uns.\n"
    assert translator.vocabulary.read("Open ₹5 now.").masked.text == "Open X1 now."  # It cannot spell the sign.
    best, second = translator.search(["He sees us."], n_best=2)[0]
    assert best.log_prob == pytest.approx(log_prob, rel=0.1) and best.score > second.score and not best.hit_limit
    for beam in (1, 5):
        ((unpenalized,),) = translator.search(["He sees us."], length_penalty=0, beam=beam)
        ((penalized,),) = translator.search(["He sees us."], beam=beam)
        assert penalized.log_prob == pytest.approx(unpenalized.score, rel=0.01)
    assert Translator.load(folder, langs="eng-fra", threads=1).translate(["He sees us."]) == ["Il nous voit."]
    with pytest.raises(NmtError, match="does not know en-tlh"):
        Translator.load(folder, langs="en-tlh")
    with pytest.raises(NmtError, match="Choose a pair with --langs"):
        Translator.load(folder)
    with pytest.raises(NmtError, match=r"line 2 has [\d,]+ subwords, and the limit is \d{2,3}\."):
        translator.translate(["He sees us.", "he sees us " * 200])


def test_markup_goes_where_the_attention_points(t5, monkeypatch):
    translator = Translator.load(t5, langs="en-de", threads=1)
    (found,) = translator._ensemble.token_attention(["I read books."], ["Bücher lese ich."])
    assert found.shape == (4, 4) and found.sum(1) == pytest.approx(1)
    found[:] = [[0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]]
    monkeypatch.setattr(translator._ensemble, "token_attention", lambda *_: [found])
    assert translator.translate_text("I read *books*.", "markdown") == "*Bücher* lese ich."


def test_translate_eval_and_serve_take_it(t5, tmp_path):
    (tmp_path / "page.md").write_text("- Open `a b` now.\n- See {name}.\n")
    done = run_in_process(tmp_path, "translate", "page.md", "-m", t5, "--langs", "en-de", "--review", "check.tsv")
    assert done.stdout == "- Jetzt `a b` laden.\n- Siehe {name}.\n" and "grammar" not in done.stderr
    assert (tmp_path / "check.tsv").read_text().splitlines()[1].startswith("2\tnumber or span differs")
    (tmp_path / "source").write_text("He sees us.\n")
    for langs, reference in (("en-de", "Er sieht uns."), ("en-fr", "Il nous voit.")):  # The cache keeps them apart.
        (tmp_path / "reference").write_text(reference)
        flags = ["--langs", langs, "--src", "source", "--ref", "reference", "--json"]
        assert json.loads(run_in_process(tmp_path, "eval", "-m", t5, *flags).stdout)["systems"][0]["chrf"] == 100
    with pytest.raises(NmtError, match="has no test set"):
        evaluate(t5, langs="en-de")
    with Server(tmp_path, "-m", t5, "--langs", "en-fr") as server:
        assert server.post(q="<p>He sees us.</p>", format="html")["translatedText"] == "<p>Il nous voit.</p>"
        assert server.post("/compare", q="He sees us.")["texts"] == ["Il nous voit."]


def cached_translations():
    with closing(sqlite3.connect(next(cache_folder().glob("translations/*.sqlite")))) as database:
        return dict(database.execute("SELECT source, text FROM outputs"))


def test_an_output_in_another_language_is_foreign(t5, tiny_runs):
    english, french = (
        "Open the dashboard and click its title.",
        "Vous pouvez ouvrir le tableau et cliquer sur le titre.",
    )
    assert is_foreign(open_translator(t5, "en-de"), english, french)
    assert not is_foreign(open_translator(t5, "en-fr"), english, french)
    assert is_foreign(Run(tiny_runs["none"]), french, french)


def test_it_back_translates(t5, short_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "text.en").write_text("He sees us.\n")
    options = {"langs": "fr-en", "monolingual": tmp_path / "text.en", "reverse": t5, "max_steps": 1}
    run = Run(train_toy(short_corpus, tmp_path / "run", **options))
    assert cached_translations() == {"He sees us.": "Il nous voit."}
    assert learned_from(run)[1] == "text.en (back-translated by t5 (licence: not stated))"


def test_it_teaches_and_the_student_records_its_licence(t5_copy, tmp_path, monkeypatch):
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    (t5_copy / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n# A model\n")
    (tmp_path / "page.md").write_text("# He *sees* us.\n\nI read books. He sees us.\n")
    options = {"teacher": t5_copy, "text": tmp_path / "page.md", "max_steps": 1}
    with pytest.raises(NmtError, match="Choose a pair with --langs"):
        train_toy(None, tmp_path / "run", **options)
    run = Run(train_toy(None, tmp_path / "run", langs="en-de", **options))
    assert cached_translations() == {"He sees us.": "Er sieht uns.", "I read books.": "Bücher lese ich."}
    assert learned_from(run) == ["page.md", "translations by copy (licence: cc-by-nc-4.0)"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate text --langs en-de --align", "--align is not available with a pretrained"),
        ("translate text --langs en-de --sample", "sampling is not available with a pretrained"),
        ("translate text --langs en-de --coverage-penalty 1", "a coverage penalty is not available"),
        ("translate text --langs en-de --device cuda", "runs on a CPU"),
        ("translate text --langs en-de -m copy", "cannot be part of an ensemble"),
        ("translate text --langs de-en", "does not know de-en. It translates en-de, en-fr."),
        ("score --src text --ref text", "is a pretrained translator. It works only in"),
        ("align --src text", "is a pretrained translator. It works only in"),
        ("probe vector", "is a pretrained translator. It works only in"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(arguments, message, t5_copy, tmp_path):
    (tmp_path / "text").write_text("He sees us.\n")
    assert message in run_in_process(tmp_path, *arguments.split(), "-m", "copy", status=1).stderr


def test_a_run_refuses_another_pair_and_no_model_names_the_way_on(tiny_runs, tmp_path):
    with pytest.raises(NmtError, match="translates en-fr, not en-de"):
        Translator.load(tiny_runs["none"], langs="en-de")
    assert "-m hf:google-t5/t5-small --langs en-de" in run_in_process(tmp_path, "translate", status=1).stderr


def test_a_missing_extra_is_named(t5, monkeypatch):
    monkeypatch.setattr("nmt.support.errors.find_spec", lambda module: module != "ctranslate2")
    with pytest.raises(NmtError, match="needs the extra `pretrained`"):
        Translator.load(t5, langs="en-de")


def test_a_full_disk_leaves_no_half_conversion(t5_copy, tmp_path, monkeypatch):
    def fill(_, path):
        with open(path, "wb") as file:
            file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    with monkeypatch.context() as patch, pytest.raises(NmtError, match=r"No space left on device.*NMT_CACHE"):
        patch.setattr("ctranslate2.specs.model_spec.ModelSpec._serialize", fill)
        Translator.load(t5_copy, langs="en-de")
    assert not list(tmp_path.rglob("model.bin"))
    assert Translator.load(t5_copy, langs="en-de").translate(["He sees us."]) == ["Er sieht uns."]


def test_no_code_is_run_and_changed_weights_are_noticed(t5_copy, tmp_path):
    from safetensors.torch import load_file, save_file

    (t5_copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (t5_copy / "pytorch_model.bin").write_bytes(b"no pickle")
    config = json.loads((t5_copy / "config.json").read_text())
    config |= {"auto_map": {"AutoConfig": "own.Config"}, "transformers_weights": "pytorch_model.bin"}
    (t5_copy / "config.json").write_text(json.dumps(config))
    assert Translator.load(t5_copy, langs="en-de").translate(["He sees us."]) == ["Er sieht uns."]
    assert not (tmp_path / "ran").exists()
    file = t5_copy / "model.safetensors"
    save_file({name: weight.clone() for name, weight in load_file(file).items() if "final" not in name}, file)
    with pytest.raises(NmtError, match="are incomplete"):
        Translator.load(t5_copy, langs="en-de")
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(NmtError, match="may be damaged"):
        Translator.load(t5_copy, langs="en-de")
    file.unlink()
    with pytest.raises(NmtError, match="damaged, or holds more than tensors"):
        Translator.load(t5_copy, langs="en-de")


@pytest.mark.parametrize("is_zip", [True, False])
def test_torchs_own_weights_load_unless_they_would_run_code(is_zip, t5_copy, tmp_path):
    import torch
    from safetensors.torch import load_file

    class Code:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    weights = load_file(t5_copy / "model.safetensors")
    (t5_copy / "model.safetensors").unlink()
    torch.save(weights, t5_copy / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    assert Translator.load(t5_copy, langs="en-de").translate(["He sees us."]) == ["Er sieht uns."]
    torch.save(weights | {"more": Code()}, t5_copy / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(NmtError, match="holds more than tensors"):
        Translator.load(t5_copy, langs="en-de")
    assert not (tmp_path / "ran").exists()


def test_a_hub_gives_weights_only_for_a_model_that_is_used_and_only_once(t5, tmp_path, monkeypatch, capsys):
    files = {path.name: path.read_bytes() for path in t5.iterdir()} | {"own.py": b"", "pytorch_model.bin": b""}
    bare = {name: content for name, content in files.items() if not name.endswith((".safetensors", ".bin"))}
    others = {
        "the type bert": files | {"config.json": b'{"model_type": "bert"}'},
        "has no weights": bare,
        "no pretrained translator either": {"model.safetensors": b""},
    }
    server = start_hub(files, tmp_path, monkeypatch)
    try:
        for number, (message, server.files) in enumerate(others.items()):
            with pytest.raises(NmtError, match=message):
                Translator.load(f"hf:owner/name@refs/pr/{number}", langs="en-de")
        server.files = files
        with pytest.raises(NmtError, match="does not know en-ja"):
            Translator.load("hf:owner/name", langs="en-ja")
        assert not any(path.endswith(".safetensors") for path in server.asked)
        with monkeypatch.context() as patch, pytest.raises(NmtError, match="cannot fetch hf:owner/name"):
            patch.setattr(Hub, "do_HEAD", lambda hub: hub.send_error(502))
            Translator.load("hf:owner/name", langs="en-de")
        assert Translator.load("hf:owner/name", langs="en-de").translate(["He sees us."]) == ["Er sieht uns."]
        assert "Downloading hf:owner/name: 0 MB" in capsys.readouterr().err
        assert not any(path.endswith((".py", ".bin")) for path in server.asked)
        assert any("/revision/refs%2Fpr%2F1" in path for path in server.asked)
        server.asked.clear()
        assert Translator.load("hf:owner/name", langs="en-fr").translate(["He sees us."]) == ["Il nous voit."]
        assert not server.asked
    finally:
        server.shutdown()
        server.server_close()


def described(folder, model_type, **settings):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return Description(folder, "it")


def test_a_marian_model_of_one_pair_needs_no_langs(tmp_path):
    model = described(tmp_path, "marian", source_lang="de", target_lang="en")
    assert open_translator(tmp_path).languages == ("de", "en") and not model.prompt("de-AT:en").source_tokens
    for langs in ("en-de", "de-fr", "fr-en"):
        with pytest.raises(NmtError, match="It translates from de into en"):
            model.prompt(langs)
    for group in ("ROMANCE", "roa", "mul", "fr+it"):
        assert described(tmp_path, "marian", source_lang=group, target_lang="en").prompt("it-en").languages[0] == "it"


@pytest.mark.parametrize(
    ("code", "token"),
    [("zh", "zho_Hans"), ("zh-TW", "zho_Hant"), ("ar", "arb_Arab"), ("pt-BR", "por_Latn"), ("yue", "yue_Hant")],
)
def test_a_code_finds_its_nllb_token(code, token, tmp_path):
    tokens = ["acm_Arab", "arb_Arab", "eng_Latn", "por_Latn", "yue_Hant", "zho_Hans", "zho_Hant"]
    model = described(tmp_path, "m2m_100", additional_special_tokens=tokens)
    assert model.prompt(f"en:{code}").target_tokens == (token,)
