"""A stopped run of the first release goes on with its own pairs, however they are stored."""

import shutil

import pytest
from stored import FIXTURES

from nmt import NmtError, train
from nmt.runs.folder import Run


@pytest.fixture
def resume(tmp_path):
    """With the training pairs of the release's run written as a table."""
    run = shutil.copytree(FIXTURES / "stopped" / "small", tmp_path / "run")
    corpus = shutil.copytree(FIXTURES / "corpus", tmp_path / "corpus", ignore=shutil.ignore_patterns("train.*"))
    sides = [(FIXTURES / "corpus" / f"train.{code}").read_text("utf-8").splitlines() for code in ("en", "fr")]

    def on_table(row, header="", skipped=0, columns=None):
        rows = [row.format(en=en, fr=fr, n=n) + "\n" for n, (en, fr) in enumerate(zip(*sides, strict=True))]
        (corpus / "train.tsv").write_text(header + "".join(rows[skipped:]), "utf-8")
        return Run(train(data=corpus, out=run, resume=True, columns=columns, threads=1))

    return on_table


def test_a_table_that_now_needs_columns_goes_on_once_they_are_named(resume):
    row = "{en}\t{fr}\ta remark on line {n}"
    with pytest.raises(NmtError, match="--columns"):
        resume(row)
    with pytest.raises(NmtError, match="has changed since"):
        resume(row, columns="1,3")
    assert resume(row, columns="1,2").summary()["step"] == 8


def test_other_pairs_than_the_run_began_with_are_refused(resume):
    with pytest.raises(NmtError, match="has changed since"):
        resume("{en}\t{fr}", "en\tfr\n", skipped=1)
