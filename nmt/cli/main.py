"""The `nmt` program. This is the one place where an exception becomes an error message."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from nmt import __version__
from nmt.cli import align, clean, eval, export, info, lm, probe, reproduce, score, serve, train, translate
from nmt.cli.guidance import GuidingCommand
from nmt.support.console import note
from nmt.support.errors import NmtError, is_out_of_memory

app = typer.Typer(
    help="Train recurrent translators, translate with them, and see where they break.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (train, translate, eval, score, align, serve, reproduce, clean, export, info):
    app.command(module.__name__.rpartition(".")[2])(module.command)
app.add_typer(lm.app, name="lm")
app.add_typer(probe.app, name="probe")
for registered in (*app.registered_commands, *lm.app.registered_commands, *probe.app.registered_commands):
    registered.cls = GuidingCommand


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nmt {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(7000, 10, 10)  # Fewer collections: during the imports, a full one walks all of torch's objects.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        try:
            app(prog_name="nmt")
        except SystemExit as ending:
            if isinstance(ending.__context__, BrokenPipeError):  # typer has turned it into an exit.
                raise ending.__context__ from None
            raise ending from None
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except NmtError as error:
        note(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        note(f"error: {where}{error.strerror or error}")
        sys.exit(1)
    except ModuleNotFoundError as error:  # As in an installation without torch.
        note(f"error: this needs {error.name}, which is not installed. In a clone of nmt: pip install .")
        sys.exit(1)
    except MemoryError:
        note("error: out of memory")
        sys.exit(1)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        note("error: out of memory. Try a smaller model, batch (--batch-size, training.batch_tokens) or beam.")
        sys.exit(1)
    finally:
        gc.freeze()  # Otherwise the garbage collector would walk all of torch's objects at exit.
