"""Makes the commands friendlier: a wrong flag or a stray argument gets a suggestion, and help is not cut short."""

from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from nmt.settings.shipped import preset_files
from nmt.settings.synonyms import meant_by


class GuidingCommand(TyperCommand):
    allow_extra_args = True  # So that `parse_args` sees them.

    def get_short_help_str(self, limit: int = 0) -> str:
        """Returns the whole first paragraph of the help, which the default would cut off."""
        return " ".join((self.help or "").partition("\n\n")[0].split())

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag for parameter in self.params for flag in parameter.opts}
        try:
            strays = super().parse_args(ctx, _with_a_flag_for_each_value(args))
        except Exception as error:  # The class of "no such option" differs between versions of typer.
            guess = getattr(error, "option_name", None)
            if guess and guess not in flags and (meant := _meant_by_flag(guess, flags)):
                ctx.fail(f"No such option: {guess}. Use {meant}")
            raise
        if strays:
            flag = _flag_for_word(strays[0], flags)
            suggestion = f" Did you mean {flag} {strays[0]}?" if flag else ""
            ctx.fail(f"Unexpected argument {strays[0]!r}.{suggestion}")
        return strays


def _with_a_flag_for_each_value(args: list[str]) -> list[str]:
    """Rewrites `--weight 1 3` as `--weight 1 --weight 3`, and `--text` with several files likewise."""
    spread: list[str] = []
    for word in args:
        flag = spread[-2] if len(spread) > 1 else ""
        is_further = word.replace(".", "", 1).isdigit() if flag == "--weight" else not word.startswith("-")
        spread += [flag, word] if flag in ("--weight", "--text") and is_further else [word]
    return spread


def _meant_by_flag(guess: str, flags: set[str]) -> str | None:
    """Returns the flag or the `--set` key that an unknown flag probably stands for, or None."""
    from nmt.settings.keys import RULES, description

    name = guess.lstrip("-").lower().replace("_", "-")
    meanings = [f"--{name}", *meant_by(name)]
    meanings += [key for key in RULES if f".{key}".endswith(f".{name.replace('-', '_')}")]
    for meant in meanings:
        if meant in flags:
            return meant
        if meant in RULES and "--set" in flags:
            return f"--set {meant}=VALUE. {description(meant)}"
    return None


def _flag_for_word(word: str, flags: set[str]) -> str | None:
    """Returns the flag that a stray argument probably belongs to, or None."""
    from nmt.runs.folder import Run

    if "=" in word:
        fitting = ["--set", "--model"]
    elif word.endswith((".yaml", ".yml")) or (word in preset_files() and not Path(word).exists()):
        fitting = ["--config"]
    else:
        fitting = ["--model", "--out"] if Run(Path(word)).exists else ["--src", "--data"]
    return next((flag for flag in fitting if flag in flags), None)
