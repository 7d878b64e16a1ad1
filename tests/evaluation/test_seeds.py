"""Means over seeds: against SciPy's tests and sacreBLEU, and how often equals are called different."""

from dataclasses import replace

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nmt.evaluation.measures import BLEU
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.evaluation.seeds import SeedSample, over_seeds
from nmt.evaluation.significance import p_value
from nmt.evaluation.tables import overall_table

SENTENCES, RESAMPLES, STUDIES = 60, 200, 1000
SCORES = st.lists(st.integers(0, 100), min_size=2, max_size=6, unique=True)


def simulated_studies(seeds, luck, leaning, gap=0.0):
    """Pairs of variants. A score is a mean over sentences of their ease, a seed's luck, a variant's leaning, noise."""
    random = np.random.default_rng(0)
    weights = random.multinomial(SENTENCES, [1 / SENTENCES] * SENTENCES, RESAMPLES).T / SENTENCES
    for _ in range(STUDIES):
        scores = random.normal(0, 8, SENTENCES) + random.normal(0, 3, (2, seeds, SENTENCES))
        scores += random.normal(0, luck, (2, seeds, 1)) + random.normal(0, leaning, (2, 1, SENTENCES))
        scores[1] += gap
        yield [SeedSample(variant.mean(1), variant @ weights) for variant in scores]


@pytest.mark.parametrize(("seeds", "luck", "leaning"), [(3, 1, 0), (5, 3, 0), (3, 0, 5), (2, 1, 8), (3, 0.3, 5)])
def test_equals_are_called_different_at_about_the_stated_rate(seeds, luck, leaning):
    studies = list(simulated_studies(seeds, luck, leaning))
    for paired in (False, True):
        assert 0.02 <= np.mean([one.p_value(other, paired) < 0.05 for one, other in studies]) <= 0.075
    assert 0.92 <= np.mean([low < 0 < high for low, high in (one.interval for one, _ in studies)]) <= 0.975


def test_either_source_of_chance_alone_would_call_equals_different():
    def by_sentences(one, other):
        return p_value(one.value - other.value, one.resampled.mean(0) - other.resampled.mean(0))

    assert np.mean([by_sentences(*pair) < 0.05 for pair in simulated_studies(3, 1, 0)]) > 0.3
    values = np.array([[one.values, other.values] for one, other in simulated_studies(3, 0, 5)])
    assert np.mean(stats.ttest_ind(values[:, 0], values[:, 1], axis=1, equal_var=False).pvalue < 0.05) > 0.2


def test_a_real_gap_is_found():
    assert np.mean([one.p_value(other) < 0.05 for one, other in simulated_studies(3, 1, 0, gap=5)]) > 0.9


@given(SCORES, SCORES)
def test_where_sentences_do_not_matter_it_is_students_and_welchs_test(first, second):
    one, other = (SeedSample(np.array(values, float), np.outer(values, np.ones(8))) for values in (first, second))
    assert one.p_value(other) == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert one.interval == pytest.approx(tuple(stats.ttest_1samp(first, 0).confidence_interval()), abs=1e-6)
    squared = SeedSample(one.values**2, one.resampled**2)
    if np.ptp(squared.values - one.values):
        assert one.p_value(squared, paired=True) == pytest.approx(stats.ttest_rel(first, squared.values).pvalue)


@pytest.fixture(scope="module")
def report():
    """Runs that garble these shares of the words, of 60 short sentences and 5 long ones."""
    random = np.random.default_rng(0)
    sentences = [[f"w{word}" for word in random.integers(1000, size=length)] for length in [8] * 60 + [15] * 5]
    lines = [" ".join(words) for words in sentences]
    systems = [
        System(str(share), [" ".join("x" if random.random() < share else w for w in words) for words in sentences])
        for share in (0.05, 0.25, 0.45, 0.2, 0.4, 0.6)
    ]
    return build_report(EvaluationSet([lines], lines), systems, [10, 20])


def test_a_variant_has_the_mean_and_spread_of_its_seeds_sacrebleu(report):
    seeds = report.results[:3]
    mean = over_seeds(report, "three", seeds)
    for place, lines in enumerate([slice(None), slice(60), slice(60, None)]):
        references = [report.test_set.references[0][lines]]
        wanted = [sacrebleu.corpus_bleu(seed.system.outputs[lines], references).score for seed in seeds]
        scores = [mean.overall, *mean.by_length][place]
        assert (scores.bleu, mean.spread("bleu", place)) == pytest.approx((np.mean(wanted), np.std(wanted, ddof=1)))
        assert 0 <= scores["bleu"].low < min(wanted) and max(wanted) < scores["bleu"].high <= 100
    assert mean.by_length[2].bleu is None and mean.spread("bleu", 3) is None


def test_a_repeated_seed_narrows_nothing_and_one_seed_is_its_run(report):
    first, second = report.results[:2]
    twice = over_seeds(report, "twice", [first, first])
    assert twice.overall["bleu"].as_dict(BLEU) == pytest.approx(first.overall["bleu"].as_dict(BLEU), abs=0.7)
    assert report.subset([twice, twice]).results[1].overall["bleu"].p == 1
    singles = report.subset([over_seeds(report, "a", [first]), over_seeds(report, "b", [second])])
    assert singles.results[1].overall == second.overall and singles.results[1].spread("bleu") is None
    assert report.subset([twice, singles.results[1]]).results[1].overall["bleu"].p is None


def test_seeds_are_paired_only_where_variants_share_their_runs(report):
    runs = [{"a"}, {"a_seed2"}, {"a_seed3"}]
    parent = over_seeds(report, "a", report.results[:3], runs)
    worse = over_seeds(report, "b", report.results[3:], runs)
    shared = report.subset([parent, worse])
    apart = report.subset([parent, replace(worse, runs=[{"b"}, {"b_seed2"}, {"b_seed3"}])])
    # Here the seeds far outweigh the sentences.
    by_seed = np.reshape([result.overall.chrf for result in report.results], (2, 3))
    wanted = stats.ttest_rel(*by_seed).pvalue, stats.ttest_ind(*by_seed, equal_var=False).pvalue
    assert [one.results[1].overall["chrf"].p for one in (shared, apart)] == pytest.approx(wanted, rel=0.05)
    assert wanted[0] < wanted[1] / 5
    assert shared.results[1].by_length[1]["bleu"].p is None  # A thin bucket is not tested.
    far_apart = report.subset([over_seeds(report, "", [report.results[place]] * 2) for place in (0, -1)])
    assert "t-test over seeds and sentences" in overall_table(far_apart).footnotes[0]
