"""The manual, the scripts and the package's promises stay in step with the code."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nmt.config import GROUPS, KEYS, presets
from nmt.model.attention import SCORES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"__main__"},
    {"cli"},
    {"aligning", "probes", "studies"},
    {"comparison", "training"},
    {"decoding"},
    {"checkpoint", "hardware"},
    {"model"},
    {"data", "evaluation", "runs"},
    {"config"},
    {"text", "files", "settings", "console", "cores", "processes"},
    {"errors"},
]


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
            lines.append(f"| `{key}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current():
    """`python tests/test_docs.py` writes it anew."""
    assert (ROOT / "docs/settings.md").read_text("utf-8") == settings_reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_name_real_settings_presets_and_files(page):
    text = page.read_text("utf-8")
    named = set(re.findall(r"(?<![\w./-])(?:data|model|training|search)\.[a-z_]+", text))
    assert {name for name in named if not name.endswith((".md", ".safetensors"))} <= set(KEYS)
    assert set(re.findall(r" -c ([\w-]+)[ `\n]", text)) <= set(presets())
    assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^#)]+)", text))


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(SCORES, "scaled", None)  # So that the example's entry is removed afterwards.
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL))
    names = {}
    exec(code.replace("nmt.train(", "nmt.train(threads=1, "), names)
    printed = capsys.readouterr().out.splitlines()
    assert printed[0].startswith("['Les ") and printed[-1].startswith("['Il ")
    assert names["score"].perplexity < 3 and float(printed[3]) > 30


def test_imports_run_one_way():
    depth = {name: level for level, names in enumerate(LAYERS) for name in names}
    for path in set((ROOT / "nmt").rglob("*.py")) - {ROOT / "nmt/__init__.py"}:
        own = path.relative_to(ROOT / "nmt").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("nmt."):
                other = node.module.split(".")[1]
                assert other == own or depth[other] > depth[own], f"{path} imports {node.module}"


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["train", "--help"]])
def test_help_imports_nothing_heavy(arguments, nmt):
    done = nmt(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "nmt" in done.stdout and "typer" in imported and not imported & {"torch", "datasets", "numpy"}


def test_gpu_check_passes_in_its_small_mode(toy_corpus, tmp_path):
    command = [sys.executable, ROOT / "scripts/gpu-check", "--small", "--data", toy_corpus]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout
    checks = json.loads((tmp_path / "gpu-check/results.json").read_text())["checks"]
    assert 0 < checks["agreement luong-local-p lstm"]["against_cpu"] < 1e-4
    assert checks["speed bahdanau"]["tokens_per_second"] > 0 and checks["train none"]["steps"] == 10
    assert (tmp_path / "gpu-check/bleu-by-length.png").read_bytes().startswith(b"\x89PNG")


if __name__ == "__main__":
    (ROOT / "docs/settings.md").write_text(settings_reference(), "utf-8")
