"""The manual's table of limits is the code's, and the limits of whole files hold on both sides."""

import gzip
import re
from importlib import import_module
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from nmt.corpora.corpus import open_corpus
from nmt.corpora.formats import catalogs, records, xml_units
from nmt.support.errors import NmtError

ROWS = {
    "a line, or an SGML segment": "support.text.MAX_LINE_CHARACTERS",
    "a table's columns": "corpora.formats.tables.grid.MAX_COLUMNS",
    "a TMX or XLIFF unit": "corpora.formats.xml_units.MAX_UNIT_CHARACTERS",
    "the elements of such a unit": "corpora.formats.xml_units.MAX_UNIT_TAGS",
    "XML nesting": "corpora.formats.xml_units.MAX_NESTING",
    "a `.zip`": "corpora.formats.archives.MAX_RATIO",
    "an `.xlsx`": "corpora.formats.tables.spreadsheets.MAX_MEGABYTES",
    "its styles": "corpora.formats.tables.spreadsheets.MAX_OTHER_MEGABYTES",
    "a `.po` file": "corpora.formats.catalogs.MAX_MEGABYTES",
    "parquet": "corpora.formats.records.MAX_PACKED_MEGABYTES",
    "a config": "settings.yaml_text.MAX_CONFIG_CHARACTERS",
    "its nesting": "settings.yaml_text.MAX_NESTING",
    "a sentence, or": "decoding.limits.MAX_SUBWORDS",
    "those subwords": "decoding.limits.MAX_SEARCH_SIZE",
    "a document in": "text.formats.MAX_CHARACTERS",
    "a `.docx`": "text.formats.docx.MAX_XML_MEGABYTES",
    "inline markup": "text.markup.MAX_DEPTH",
    "`--beam`": "settings.schema.MAX_BEAM",
    "a system's name": "evaluation.labels.MAX_NAME_CHARACTERS",
    "the edges": "evaluation.buckets.MAX_EDGES",
    "a heatmap": "display.heatmaps.MAX_WORDS",
}
PAIRS = [("A dog.", "Ein Hund.")]


def test_the_manual_states_the_limits_of_the_code():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    for row, constant in ROWS.items():
        module, _, name = f"nmt.{constant}".rpartition(".")
        stated = re.search(rf"^\| {re.escape(row)}[^|]*\| ([\d,]*\d)", page, re.MULTILINE)[1]
        assert stated == f"{getattr(import_module(module), name):,}", row


def tmx(path, filling):
    sides = '<tuv lang="en"><seg>A dog.</seg></tuv><tuv lang="de"><seg>Ein Hund.</seg></tuv>'
    path.write_text(f"<tmx><tu>{sides}{filling}</tu></tmx>")


def po(path, size):
    path.write_text(("# ".ljust(999, "x") + "\n") * (size // 1000) + 'msgid "A dog."\nmsgstr "Ein Hund."\n')


def parquet(path, size):
    table = pyarrow.table({"en": ["A dog."], "de": ["Ein Hund."], "sound": [bytes(size)]})
    with gzip.open(path, "wb") as file:
        pyarrow.parquet.write_table(table, file, compression="none", write_statistics=False)


@pytest.mark.parametrize(
    ("name", "write", "module", "constant", "limit", "unit"),
    [
        ("c.tmx", lambda path, size: tmx(path, " " * size), xml_units, "MAX_UNIT_CHARACTERS", 1_000_000, 1),
        ("c.tmx", lambda path, size: tmx(path, "<a/>" * size), xml_units, "MAX_UNIT_TAGS", 100, 1),
        ("de.po", po, catalogs, "MAX_MEGABYTES", 1, 10**6),
        ("c.parquet.gz", parquet, records, "MAX_PACKED_MEGABYTES", 1, 10**6),
    ],
)
def test_a_file_is_read_inside_its_limit_and_refused_past_it(
    name, write, module, constant, limit, unit, tmp_path, monkeypatch
):
    monkeypatch.setattr(module, constant, limit)
    write(tmp_path / name, limit * unit * 9 // 10)
    assert list(open_corpus([str(tmp_path / name)], "en-de", None).pairs("train")) == PAIRS
    write(tmp_path / name, limit * unit * 11 // 10)
    with pytest.raises(NmtError, match=f"{name}.* the limit of {limit:,} "):
        open_corpus([str(tmp_path / name)], "en-de", None)
