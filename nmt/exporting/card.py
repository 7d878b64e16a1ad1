"""The model card: what an export was trained on, and how well it translates."""

import yaml

from nmt.decoding.sentences import translate_within_limit
from nmt.decoding.translator import Translator
from nmt.display.tables import Table, as_markdown
from nmt.evaluation.tokenizers import bleu_metric
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.runs.lineage import credit
from nmt.runs.teacher_record import scored_against
from nmt.support.languages import canonical
from nmt.support.text import read_lines

TESTED_LINES = 1000
IMITATION = "They say how well it imitates its teacher. Against a person's translations they would be far lower.\n"


def model_card(run: Run, made: Export) -> str:
    """Returns the text of the export's `README.md`. It quotes no sentence of the corpus."""
    config, summary, (source, target) = made.config, run.summary(), made.languages
    languages = [code for code in map(canonical, made.languages) if code]
    header = {"language": languages, "pipeline_tag": "translation", "tags": ["onnx", "nmt"]}
    rows = {
        "model": f"{config.model.label}, {summary['parameters'] or 0:,} parameters",
        "weights": ("int8" if made.metadata["int8"] else "float32") + ", with a shortlist" * made.metadata["shortlist"],
        "learned from": "; ".join(made.metadata["learned_from"]),
        "teacher": run.teacher and credit(run.teacher),
        "last run": f"{summary['target_tokens']:,} target tokens, on sources of up to {run.max_training_length} words",
        f"validation BLEU of the run, greedy{scored_against(run.teacher)}": summary["valid_bleu"]
        and f"{summary['valid_bleu']:.1f}",
        **_test_score(run, made),
    }
    table = as_markdown(Table("About it", ["what", "value"], [[name, text] for name, text in rows.items() if text]))
    return (
        f"---\n{yaml.safe_dump(header)}---\n\n# A translator from {source} to {target}\n\n"
        "Made with `nmt export`. It translates text and documents, and needs no torch:\n\n"
        f"    nmt translate -m FOLDER text.{source}\n\n{table}\n\n"
        "The scores hold for text like its corpus. On other text, expect worse.\n"
        f"{IMITATION if scored_against(run.teacher) else ''}"
    )


def _test_score(run: Run, made: Export) -> dict[str, str]:
    """Returns the card's row for the export's BLEU on the run's test set, or no row if there is none."""
    if not all(path.is_file() for path in run.test_files):
        return {}
    translator = Translator.load(made.path)
    pairs = list(zip(*(read_lines(path) for path in run.test_files), strict=False))[:TESTED_LINES]
    if not pairs:
        return {}
    outputs = translate_within_limit(translator, (source for source, _ in pairs))
    references = [reference for _, reference in pairs]
    metric = bleu_metric(made.languages[1], references, made.config.training.tokenize)
    score = metric.corpus_score(outputs, [references]).score
    name = f"test BLEU of this export, beam {translator.settings.beam}{scored_against(run.teacher)}"
    return {name: f"{score:.1f}, on the first {len(pairs):,} lines of the run's test set ({metric.get_signature()})"}
