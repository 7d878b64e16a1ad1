"""Test sets by name, through the real sacreBLEU. Its downloads are pointed at a server on this machine."""

import hashlib
import io
import json
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import sacrebleu
from in_process import run_in_process
from models import toy_flags
from program import free_port
from sacrebleu.dataset import DATASETS

from nmt import NmtError, evaluate
from nmt.corpora.corpus import open_corpus
from nmt.corpora.evaluation_set import evaluation_pairs
from nmt.corpora.formats import benchmarks

ENGLISH = ["He sees us here today.", "She helps them & me."]
FRENCH = ["Il nous voit ici aujourd'hui.", "Elle les aide, et moi aussi."]
OTHER_FRENCH = ["Aujourd'hui il nous voit ici.", "Elle nous aide tous très bien."]


def sgml(lines):
    return "".join(f'<seg id="{number}">{line}</seg>\n' for number, line in enumerate(lines, 1))


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`server.offer(name, direction, *contents)` serves an archive with the files that sacreBLEU expects."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Files)
    server.asked, folder = [], tmp_path / "sacrebleu"
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sacrebleu.utils, "SACREBLEU_DIR", str(folder))
    for name, dataset in DATASETS.items():
        monkeypatch.setattr(dataset, "data", [f"http://127.0.0.1:{server.server_port}/{name}.tgz"])
        monkeypatch.setattr(dataset, "_outdir", str(folder / name))
        monkeypatch.setattr(dataset, "_rawdir", str(folder / name / "raw"))

    def offer(name, direction, *contents):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, content in zip(DATASETS[name].langpairs[direction], contents, strict=True):
                member = tarfile.TarInfo(path)
                member.size = len(content.encode())
                archive.addfile(member, io.BytesIO(content.encode()))
        server.body = packed.getvalue()
        monkeypatch.setattr(DATASETS[name], "md5", [hashlib.md5(server.body).hexdigest()])

    server.offer = offer
    offer("wmt14/full", "en-fr", sgml(ENGLISH), sgml(FRENCH))
    yield server
    server.shutdown()
    server.server_close()


def test_newstest2014_is_the_whole_set_and_is_downloaded_once(server):
    for langs in ("en-fr", "eng:fr-CA"):
        assert evaluation_pairs("newstest2014", langs, None)[1:] == (list(zip(ENGLISH, FRENCH, strict=True)), [])
    assert server.asked == ["/wmt14/full.tgz"]


def test_each_direction_has_its_own_files(server):
    server.offer("wmt19", "de-en", sgml(["Er sieht uns."]), sgml(["He sees us."]))
    assert evaluation_pairs("newstest2019", "de-en", None)[:2] == (("de", "en"), [("Er sieht uns.", "He sees us.")])


def test_the_references_are_those_that_sacrebleu_would_use(server, tmp_path):
    def side(tag, lines, attributes):
        return f"<{tag} {attributes}><p>{sgml(lines).replace('&', '&amp;')}</p></{tag}>"

    by_translator = {"A": FRENCH, "B": OTHER_FRENCH, "C": ["Non.", "Non."]}
    sides = [side("ref", lines, f'lang="de" translator="{name}"') for name, lines in by_translator.items()]
    source = side("src", ENGLISH, 'lang="en"')
    server.offer("wmt21/AB", "en-de", f'<dataset><doc id="1" origlang="en">{source}{"".join(sides)}</doc></dataset>')
    output = [FRENCH[0], OTHER_FRENCH[1]]
    (tmp_path / "output").write_text("\n".join(output), "utf-8")
    report = evaluate(hypotheses=tmp_path / "output", data="sacrebleu:wmt21/AB", langs="en-de")
    assert report.test_set.references == [FRENCH, OTHER_FRENCH] and report.test_set.sources == ENGLISH
    assert report.as_dict()["systems"][0]["bleu"] == pytest.approx(100)


def test_a_study_scores_on_all_references(server, short_corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(DATASETS["wmt20/tworefs"].langpairs, "en-fr", ["a.sgm", "b.sgm", "c.sgm"])
    server.offer("wmt20/tworefs", "en-fr", *map(sgml, (ENGLISH, FRENCH, OTHER_FRENCH)))
    (tmp_path / "one.yaml").write_text("variants: {one: {model.attention: none}}")
    flags = [*toy_flags(short_corpus), "--max-steps", 1, "--beam", 1, "--test", "sacrebleu:wmt20/tworefs"]
    run_in_process(tmp_path, "reproduce", "one.yaml", *flags, "--out", "study", drawn=())
    scores = (tmp_path / "study/on-wmt20-tworefs/scores.json").read_text()
    assert json.loads(scores)["sentences"] == 2 and "nrefs:2" in scores


def test_it_is_never_trained_on(server, short_corpus):
    with pytest.raises(NmtError, match="is a test set, and has no pairs to train on"):
        open_corpus(["newstest2014"], "en-fr", None)
    corpus = open_corpus([str(short_corpus), "newstest2014"], None, None)
    assert corpus.count() == 400 and not server.asked
    assert [source for source, _ in corpus.pairs("test")][-2:] == ENGLISH


def test_an_existing_path_wins(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("newstest2014").mkdir()
    Path("newstest2014/test.tsv").write_text("en\tfr\nMy own.\tLe mien.\n")
    assert evaluation_pairs("newstest2014", "en-fr", None).pairs == [("My own.", "Le mien.")] and not server.asked


@pytest.mark.parametrize(
    ("source", "langs", "message"),
    [
        ("newstest2014", "en-ja", "has no en-ja, only cs-en, de-en, "),
        ("sacrebleu:multi30k/2016", "de-en", "has no de-en, only en-cs, en-de, en-fr"),
        ("newstest2014", None, "Choose one with --langs"),
        ("newstest2003", "en-fr", "from 2008 to 20"),
        ("sacrebleu:wmt14/ful", "en-fr", "Did you mean sacrebleu:wmt14/full"),
        ("sacrebleu:", "en-fr", "no such test set"),
        ("newstest2014.en", "en-fr", "The name newstest2014 alone downloads"),
    ],
)
def test_a_wrong_name_or_pair_is_refused_before_any_download(source, langs, message, server):
    with pytest.raises(NmtError, match=message):
        evaluation_pairs(source, langs, None)
    assert not server.asked


@pytest.mark.parametrize("is_silent", [False, True], ids=["refused", "silent"])
def test_without_a_network_the_error_says_how_to_go_on(is_silent, server, monkeypatch):
    monkeypatch.setattr(benchmarks, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_silent else free_port()
        monkeypatch.setattr(DATASETS["wmt14/full"], "data", [f"http://127.0.0.1:{port}/test.tgz"])
        with pytest.raises(NmtError, match=r"(timed out|refused).*`sacrebleu --download wmt14/full -l en-fr`"):
            evaluation_pairs("newstest2014", "en-fr", None)
    assert socket.getdefaulttimeout() is None


def test_a_login_page_is_not_kept_and_a_cut_file_is_noticed(server, tmp_path):
    archive, server.body = server.body, b"<html>Log in</html>"
    with pytest.raises(NmtError, match="wrong checksum"):
        evaluation_pairs("newstest2014", "en-fr", None)
    server.body = archive
    assert len(evaluation_pairs("newstest2014", "en-fr", None).pairs) == 2
    next(tmp_path.glob("sacrebleu/wmt14/full/*.ref")).write_text(FRENCH[0])
    with pytest.raises(NmtError, match="they have 2 and 1 lines"):
        evaluation_pairs("newstest2014", "en-fr", None)
