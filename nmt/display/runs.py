"""Formats what `nmt info` and `nmt lm score` print about runs."""

from pathlib import Path
from typing import Any

import yaml

from nmt.display.tables import Table
from nmt.runs.lineage import credit
from nmt.runs.teacher_record import scored_against
from nmt.support.console import counted, duration
from nmt.support.text import printable

Summary = dict[str, Any]


def run_lines(run: Summary) -> list[str]:
    weights = f"{run['parameters']:,} parameters, from step {run['weights_step']:,}" if run["parameters"] else None
    spent = f"step {run['step']:,}"
    if run["target_tokens"]:  # Weights without their log, as in an export, do not say.
        spent += f", {run['target_tokens']:,} target tokens, {duration(run['seconds'])}"
    if run["valid_bleu"] is not None:
        best = f"BLEU {run['valid_bleu']:.1f} by greedy search{scored_against(run['teacher'])}"
    elif run["valid_loss"] is not None:
        best = f"loss {run['valid_loss']:.3f}"
    else:
        best = "none"
    return [
        f"Run:        {run['path']}",
        f"Started:    {run['started'] or 'unknown'}",
        f"Weights:    {weights or 'none yet'}",
        *([f"Teacher:    {printable(credit(run['teacher']))}"] if run["teacher"] else []),
        f"Progress:   {spent}, {_state(run)}",
        f"Validation: {best}",
        "",
        yaml.safe_dump(run["settings"], sort_keys=False, allow_unicode=True).rstrip(),
    ]


def runs_table(folder: Path, runs: list[Summary]) -> Table:
    header = ["run", "languages", "attention", "parameters", "steps", "time", "valid BLEU", "progress"]
    rows = [
        [
            printable(run["path"]),
            run["settings"]["data"]["langs"] or "-",
            _attention(run["settings"]["model"]),
            f"{run['parameters']:,}" if run["parameters"] else "-",
            f"{run['step']:,}",
            duration(run["seconds"]),
            _valid_bleu(run),
            _state(run),
        ]
        for run in runs
    ]
    return Table(f"{counted(len(runs), 'run')} under {folder}", header, rows)


def text_score_lines(score: dict[str, Any]) -> list[str]:
    perplexity = "too large to state" if score["word_perplexity"] is None else f"{score['word_perplexity']:,.2f}"
    return [
        f"Loss:               {score['loss']:.4f} nats a token, over {counted(score['tokens'], 'token')}",
        f"Bits per character: {score['bits_per_character']:.4f}, over {counted(score['characters'], 'character')}",
        f"Word perplexity:    {perplexity}, over {score['words']:,} words and line ends",
    ]


def _valid_bleu(run: Summary) -> str:
    if run["valid_bleu"] is None:
        return "-"
    return f"{run['valid_bleu']:.1f}" + (" (against its teacher)" if scored_against(run["teacher"]) else "")


def _attention(model: dict[str, Any]) -> str:
    return model["attention"] if model["task"] == "translation" else "(language model)"


def _state(run: Summary) -> str:
    if run["finished"] is None:
        return "no resume state"
    left = f", {duration(run['seconds_left'])} left" if run["seconds_left"] else ""
    return "finished" if run["finished"] else f"{run['budget_spent']:.0%} of its budget{left}"
