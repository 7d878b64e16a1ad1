"""`nmt serve`"""

from typing import Annotated

from typer import Option

from nmt.cli.options import Beam, Columns, Device, Langs, Plugins, Threads, given
from nmt.support.errors import UsageError, require_extra


def command(
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="[NAME=]DIR[+DIR]",
            help="A run, an export, a pretrained model or an ensemble. Repeatable. [default: every run under runs/]",
        ),
    ] = None,
    langs: Langs = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 is every network.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")] = 5000,
    api_key: Annotated[
        str | None,
        Option(metavar="KEY", envvar="NMT_API_KEY", show_envvar=False, help="Ask for this key. Or set NMT_API_KEY."),
    ] = None,
    hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="Also answer to this host name; * is a wildcard. Repeatable."),
    ] = None,
    origins: Annotated[
        list[str] | None,
        Option("--allow-origin", metavar="URL", help="Let this site's pages call; * is a wildcard. Repeatable."),
    ] = None,
    glossaries: Annotated[
        list[str] | None,
        Option("--glossary", metavar="[SRC-TGT=]FILE", help="A table of terms and their translations. Repeatable."),
    ] = None,
    columns: Columns = None,
    beam: Beam = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Serve models through LibreTranslate's API, with a page that compares them."""
    if api_key == "":
        raise UsageError("--api-key is empty")
    require_extra("serve", "nmt serve", "starlette", "uvicorn", "python_multipart")

    from nmt.serving.access import Access, host_pattern, origin_pattern
    from nmt.serving.app import build_app
    from nmt.serving.models import load_models
    from nmt.serving.server import is_on_network, listen, serve

    hosts, origins = list(map(host_pattern, hosts or [])), list(map(origin_pattern, origins or []))
    with listen(host, port) as listener:  # First, so that a port in use is reported before the models load.
        access = Access(api_key, [host.lower(), *hosts], origins, is_on_network(listener))
        served = load_models(
            models or [], glossaries or [], columns, langs, device=device, threads=threads, **given(beam=beam)
        )
        serve(build_app(served, access), listener, has_key=bool(api_key))
