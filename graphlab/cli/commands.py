"""The subcommands and their options. Each imports its work when it runs, so that help is quick."""

from pathlib import Path

import click

import graphlab
from graphlab.cli.console import CommandGroup, UnusableError, echo, echo_json, with_flags

_PATH = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong
_MODEL = (
    "MODEL is an .onnx, .pb, .pbtxt, .meta or .graphlab file, or script.py:function for a "
    "function that returns a model and its example inputs."
)
_model = click.argument("model")
_inputs = click.option(
    "--inputs",
    multiple=True,
    metavar="[NAME=]FILE",
    help="An .npz, .npy, .pt or .csv file with inputs. It may be given several times.",
)
_max_bytes = click.option(
    "--max-bytes", type=click.IntRange(1), metavar="N", help="The largest model to read [2 GiB]."
)
_loss = click.option("--loss", metavar="NAME", help="What to differentiate [the first output].")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


@click.group(
    cls=CommandGroup, epilog=_MODEL, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(graphlab.__version__, message="graphlab %(version)s")
@click.option("--traceback", is_flag=True, help="Show the whole traceback of a failure.")
def main(traceback: bool) -> None:
    """A debugger for backpropagation."""


@main.command(options_metavar="", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[PATH] [OPTIONS]", type=click.UNPROCESSED)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The port to serve on.")
@click.option("--ip", metavar="ADDRESS", help="The address to listen on [localhost].")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def lab(words: tuple[str, ...], port: int | None, ip: str | None, no_browser: bool) -> None:
    """Open JupyterLab, on the tutorial or a model.

    PATH is a model's file, a notebook or a folder. Without it, the tutorial is copied to
    ./graphlab-tutorial, where your changes are kept. Any other --option=value goes to JupyterLab.
    """
    from graphlab.cli.lab import launch

    paths = [Path(word) for word in words if not word.startswith("-")]
    if paths[1:]:
        raise UnusableError("Give one PATH, and write JupyterLab's options as --option=value.")
    options = [word for word in words if word.startswith("-")] + ["--no-browser"] * no_browser
    options += [f"--{name}={v}" for name, v in {"port": port, "ip": ip}.items() if v is not None]
    launch(paths[0] if paths else None, options)


@main.command(epilog=_MODEL)
@_model
@_max_bytes
@_json
def inspect(model: str, max_bytes: int | None, as_json: bool) -> None:
    """List a model's inputs, outputs and ops, and what cannot run."""
    from graphlab.cli.inspection import as_text, describe
    from graphlab.cli.models import opened

    with opened(model, max_bytes) as found:
        facts = describe(found.graph)
    echo_json(facts) if as_json else echo(as_text(facts))


@main.command(epilog=_MODEL)
@_model
@_max_bytes
@_inputs
@_loss
@_json
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
def diagnose(
    model: str,
    max_bytes: int | None,
    inputs: tuple[str, ...],
    loss: str | None,
    as_json: bool,
    strict: bool,
) -> None:
    """Say where and why a gradient goes wrong.

    Exits with 0 if it finds no error, 1 if it does, and 2 if the model or its inputs are unusable.
    """
    from graphlab.cli.models import opened, require_inputs

    with opened(model, max_bytes) as found:
        thing = found.whole(inputs, loss)
        require_inputs(thing, inputs)
        report = graphlab.diagnose(thing)
        severities = {finding.severity for finding in report.findings}
        faulty = "error" in severities or isinstance(report.error, graphlab.RuleError)
        if report.error and not faulty:  # nothing was judged, so it is neither clean nor faulty
            raise report.error
    echo_json(report.to_dict()) if as_json else echo(with_flags(str(report)))
    if faulty or (strict and "warning" in severities):
        raise click.exceptions.Exit(1)


@main.command(epilog=_MODEL)
@_model
@_max_bytes
@click.option("-o", "--output", type=_PATH, metavar="OUT", required=True, help="The file to write.")
@_inputs
@_loss
def export(
    model: str, max_bytes: int | None, output: Path, inputs: tuple[str, ...], loss: str | None
) -> None:
    """Write a model as .html, .svg, .dot or .graphlab.

    OUT's extension chooses: a page that steps without a kernel, a picture (which needs Graphviz),
    its DOT source, or a saved graph. A model without inputs shows its structure alone. If the
    export fails, a file that was there stays as it was.
    """
    from graphlab.cli.exporting import writer_for
    from graphlab.cli.models import opened

    write = writer_for(output)
    with opened(model, max_bytes) as found:
        write(found.debugger(inputs, loss) if inputs or loss else found.thing, output)


@main.command(context_settings={"allow_interspersed_args": False})
@click.argument("script", type=_PATH)
@click.argument("arguments", nargs=-1, metavar="[ARGS]...", type=click.UNPROCESSED)
@click.option(
    "--save-to", type=_PATH, metavar="FILE", help="For a failing step [SCRIPT-step.graphlab]."
)
@click.option("--spikes", is_flag=True, help="Also save the steps whose gradient norm jumps.")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
def watch(
    script: Path, arguments: tuple[str, ...], save_to: Path | None, spikes: bool, strict: bool
) -> None:
    """Run a PyTorch training script, and say why it is not learning.

    At the first NaN or inf it stops, saves that step and a page of it, and exits with 1.
    Everything after SCRIPT goes to the script. For several processes:

    \b
    torchrun --nproc-per-node 2 -m graphlab watch train.py ARGS
    """
    from graphlab.cli.watching import watch_script

    raise click.exceptions.Exit(watch_script(script, arguments, save_to, spikes, strict))


@main.command()
@click.argument("names", nargs=-1, metavar="[OP_TYPE]...")
@click.option("--op-list", type=_PATH, metavar="FILE", help="Use the ops of a TensorFlow OpList.")
@click.option(
    "--api-defs",
    type=_PATH,
    multiple=True,
    help="ApiDefs for that list: a file or a folder. A later one overrides an earlier one.",
)
@click.option("-o", "--output", type=_PATH, metavar="OUT.py", help="Write that list's wrappers.")
@_json
def ops(
    names: tuple[str, ...],
    op_list: Path | None,
    api_defs: tuple[Path, ...],
    output: Path | None,
    as_json: bool,
) -> None:
    """List ops, or generate wrappers from op definitions.

    \b
    graphlab ops                  every op of graphlab's
    graphlab ops Relu             one op's ports, attributes and rules
    graphlab ops --op-list ops.pbtxt --api-defs api/ -o wrappers.py
    """
    from graphlab.cli import op_listing

    if (output or api_defs) and not op_list:
        raise UnusableError("-o and --api-defs need the op definitions: give --op-list FILE.")
    specs = op_listing.chosen_specs(names, op_list, api_defs)
    if output:
        op_listing.write_wrappers(specs, output)
        return
    entries = [op_listing.describe(spec, is_ours=not op_list) for spec in specs]
    if as_json:
        echo_json(entries)
    else:
        echo("\n\n".join(map(op_listing.page, entries)) if names else op_listing.listing(entries))
