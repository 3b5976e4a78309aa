"""`reconcile status`."""

import click

from reconciler.cli.options import Options, shared_options


@click.command()
@click.option("--check", is_flag=True, help="Exit 1 unless all that git asks for is applied and healthy.")
@shared_options("html")
def status(options: Options, check: bool) -> None:
    """Show what needs attention, what runs where, and what that takes and costs, as last recorded."""
    from reconciler.cli import output
    from reconciler.engine import queries
    from reconciler.report import as_json, as_status

    if options.format == "html":
        from reconciler.report.page import data, html

        overview, rollouts, histories = queries.status_in_full(options.address, options.scope)
        click.echo(html.page(data.of(overview, rollouts, histories)).encode())
    else:
        overview = queries.status(options.address, options.scope)
    ok = not check or overview.is_healthy
    if options.format == "json":
        output.show_json(as_json.status(overview) | {"ok": ok})
    elif options.format == "text":
        output.show(as_status.status(overview))
    output.finish(ok)
