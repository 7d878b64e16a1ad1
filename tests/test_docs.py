"""The manual, the scripts and the package's promises stay in step with the code."""

import json
import re
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
from typer.main import get_command

from nmt.cli.main import app
from nmt.settings.keys import GROUPS, KEYS, description
from nmt.settings.shipped import preset_files

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def settings_reference():
    lines = [
        "# Settings",
        "",
        "Each is a key of a config file, or of `--set GROUP.KEY=VALUE`. Presets change these defaults.",
    ]
    for name, group in GROUPS.items():
        lines += ["", f"## {name}", "", "| key | default | meaning |", "| --- | --- | --- |"]
        for key, field in group.model_fields.items():
            default = "" if field.default is None else f"`{json.dumps(field.default).replace(chr(34), '')}`"
            lines.append(f"| `{key}` | {default} | {description(f'{name}.{key}')} |")
    return "\n".join(lines) + "\n"


def commands(command=None, name="nmt"):
    """Every command that does something, by its full name."""
    command = command or get_command(app)
    if not hasattr(command, "commands"):
        return {name: command}
    return {
        full: leaf for word, sub in command.commands.items() for full, leaf in commands(sub, f"{name} {word}").items()
    }


def option_row(option):
    """Returns an option's name, and its cells in the reference: usage, default and meaning."""
    flags = option.opts + option.secondary_opts if option.param_type_name == "option" else []
    meaning, _, said = (option.help or "").partition("[default: ")
    default = said.rstrip("]") or ("" if option.default in (None, False, "") else f"`{option.default}`")
    usage = f"{', '.join(flags)} {option.metavar or ''}".strip()
    return flags[0] if flags else usage, (f"`{usage}`", default, meaning.strip())


def option_table(rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |" for cells in rows]
    return ["", "| option | default | meaning |", "| --- | --- | --- |", *lines] if lines else []


def shared_options(options):
    """Returns the options that are identical in several commands, and in most of the commands that have that flag."""
    forms = Counter(option for own in options for option in own)
    uses = Counter(flag for flag, _ in forms.elements())
    return {flag: cells for (flag, cells), count in sorted(forms.items()) if count > max(1, uses[flag] / 2)}


def commands_reference():
    options = {name: [option_row(option) for option in command.params] for name, command in commands().items()}
    shared = shared_options(options.values())
    lines = [
        "# Commands",
        "",
        "`nmt COMMAND --help` says the same. Results go to stdout, progress and notes to stderr. The exit status",
        "is 0 when done, 1 for a failure that the message explains, and 2 for wrong usage.",
        "",
        "## Shared options",
        "",
        "Each command below names those that it takes.",
        *option_table(shared.values()),
    ]
    for name, command in commands().items():
        lines += ["", f"## {name}", "", " ".join(command.help.split())]
        lines += option_table(cells for flag, cells in options[name] if shared.get(flag) != cells)
        if taken := [f"`{flag}`" for flag, cells in options[name] if shared.get(flag) == cells]:
            lines += ["", f"[Shared options](#shared-options): {', '.join(taken)}."]
    return "\n".join(lines) + "\n"


REFERENCES = {ROOT / "docs/settings.md": settings_reference, ROOT / "docs/commands.md": commands_reference}


@pytest.mark.parametrize("page", REFERENCES, ids=lambda page: page.name)
def test_the_reference_pages_are_current(page):
    """`python tests/test_docs.py` writes them anew."""
    assert page.read_text("utf-8") == REFERENCES[page]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_name_real_settings_presets_and_files(page):
    text = page.read_text("utf-8")
    named = set(re.findall(r"(?<![\w./-])(?:data|model|training|search)\.[a-z_]+", text))
    assert {name for name in named if not name.endswith((".md", ".safetensors"))} <= set(KEYS)
    assert set(re.findall(r" -c ([\w-]+)[ `\n]", text)) <= {*preset_files(), *preset_files("language")}
    for link, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert target.exists() and (
            not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
        )


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["train", "--help"]])
def test_help_imports_nothing_heavy(arguments, nmt):
    done = nmt(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "nmt" in done.stdout and "typer" in imported and not imported & {"torch", "datasets", "numpy"}


def run_script(name, *arguments):
    """In this process, which has imported torch already. Returns the exit status."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        patch.setattr(sys, "path", list(sys.path))
        try:
            runpy.run_path(str(ROOT / "scripts" / name), run_name="__main__")
        except SystemExit as ending:
            return ending.code
    return 0


def test_gpu_study_goes_on_from_call_to_call(short_corpus, tmp_path):
    arguments = [short_corpus, "--test", short_corpus / "test.en", "--small", "--device", "cpu", "--out", tmp_path]
    arguments += ["--max-tokens", 500, "--speed"]
    assert run_script("gpu-study", *arguments, "--minutes", 0) == 3 and not (tmp_path / "results.json").exists()
    assert run_script("gpu-study", *arguments) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["train none"]["target_tokens"] == results["train bahdanau"]["target_tokens"] >= 500
    assert [system["name"] for system in results["scores"]["systems"]] == ["none", "bahdanau"]
    assert results["speed europarl, graphs True"]["source_plus_target_tokens_per_second"] > 0
    assert (tmp_path / "bleu-by-length.png").read_bytes().startswith(b"\x89PNG")


def test_gpu_check_passes_in_its_small_mode(short_corpus, tmp_path, capsys):
    status = run_script("gpu-check", "--small", "--data", short_corpus, "--out", tmp_path / "gpu-check")
    assert not status, capsys.readouterr().out
    checks = json.loads((tmp_path / "gpu-check/results.json").read_text())["checks"]
    assert 0 < checks["agreement luong-local-p lstm"]["against_cpu"] < 1e-4
    assert checks["train none"]["steps"] == 10 and checks["graphs bahdanau"]["dropout_differs"]
    speeds = checks["graphs speed europarl"]
    assert speeds["gain"] == speeds["with"]["tokens_per_second"] / speeds["without"]["tokens_per_second"]
    assert (tmp_path / "gpu-check/bleu-by-length.png").read_bytes().startswith(b"\x89PNG")


if __name__ == "__main__":
    for path, write in REFERENCES.items():
        path.write_text(write(), "utf-8")
