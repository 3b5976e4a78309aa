"""`reconcile`: one pass, or its dry run."""

import os
import sys
from collections import UserDict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler import __version__
from reconciler.cli.options import (
    FILE,
    FOR_REVIEW,
    Duration,
    Options,
    allowed_signers_option,
    at_option,
    git_host,
    git_host_options,
    names_of,
    prometheus_access,
    prometheus_options,
    shared_options,
)

if TYPE_CHECKING:
    from reconciler.kube.connections import Connections
    from reconciler.model.results.result import Result


_ON_A_FLEET = ("controller", "validate", "render", "status", "history", "explain", "approve", "recommend")
_FOR_SETTING_UP = ("init", "schema", "completion", "discover", "import", "demo", "sandbox")


class _Commands(UserDict[str, click.Command]):
    """Each is in a module of its name, which is imported when it is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in self.data:
            raise KeyError(name)
        name += "_" * iskeyword(name)
        command: click.Command = getattr(import_module(f"{__package__}.{name}"), name)
        return command


class _Root(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Options written before a command's name are that command's, and are never dropped in silence."""
        _, rest, _ = self.make_parser(ctx).parse_args(list(args))
        command: click.Command = self
        names = []
        for name in rest:
            if not isinstance(command, click.Group) or name not in command.commands:
                break
            command = command.commands[name]
            names.append(name)
        return super().parse_args(ctx, [*names, *args[: len(args) - len(rest)], *rest[len(names) :]])


@click.group(
    cls=_Root,
    commands=_Commands.fromkeys((*_ON_A_FLEET, *_FOR_SETTING_UP)),
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="reconciler")
@click.option("--dry-run", is_flag=True, help="Show what a pass would do, and write nothing.")
@click.option("--offline", is_flag=True, help="With --dry-run, contact no cluster and decrypt nothing.")
@click.option(
    "--base",
    metavar="REF",
    help="With --dry-run, compare with this branch or commit, and take connections and Tenants from it.",
)
@click.option(
    "--without-cluster",
    multiple=True,
    metavar="NAME|KEY=VALUE",
    shell_complete=names_of("Cluster"),
    help="With --offline, show what losing these clusters would do. Repeatable.",
)
@click.option("--markdown", type=FILE, metavar="FILE", help="Also write the report to this file, as Markdown.")
@at_option
@click.option("--exit-code", is_flag=True, help="With --dry-run, exit 3 if there are changes.")
@click.option(
    "--wait",
    type=Duration(),
    help="Keep going until rollouts finish and every target is healthy. Fail after this long.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before changing anything.")
@click.option("--switch-source", is_flag=True, help="Make this ref and path the fleet's source from now on.")
@click.option("--recover", is_flag=True, help="Rebuild the state branch from the copies on the clusters.")
@click.option(
    "--verify", is_flag=True, help="Check every object with a server-side dry run, even if it looks unchanged."
)
@click.option(
    "--allow-prune",
    is_flag=False,
    flag_value="any",
    metavar="[DIGEST]",
    help="Allow the deletions that the prune guard holds: those with this digest, or any.",
)
@allowed_signers_option
@prometheus_options
@git_host_options
@shared_options(*FOR_REVIEW)
def reconcile(
    options: Options,
    dry_run: bool,
    offline: bool,
    base: str | None,
    without_cluster: tuple[str, ...],
    markdown: Path | None,
    at: datetime | None,
    exit_code: bool,
    wait: timedelta | None,
    yes: bool,
    switch_source: bool,
    recover: bool,
    verify: bool,
    allow_prune: str | None,
    allowed_signers: Path | None,
    prometheus_token_file: tuple[str, ...],
    prometheus_ca_file: Path | None,
    git_provider: str | None,
    git_api: str | None,
) -> None:
    """Make a fleet of Kubernetes clusters run what git says, and commit the result back.

    With no command, runs one pass: decide where each intent runs, push the decisions to the state branch,
    apply and prune on every cluster, and push their status.
    """
    for_dry_run = {"--exit-code": exit_code, "--offline": offline, "--base": base is not None, "--at": at}
    for flag, is_given in for_dry_run.items():
        if is_given and not dry_run:
            raise click.UsageError(f"{flag} goes with --dry-run")
    if without_cluster and not offline:
        raise click.UsageError("--without-cluster goes with --dry-run --offline")
    if markdown and not markdown.parent.is_dir():
        raise click.BadParameter(f"there is no folder {markdown.parent}", param_hint="--markdown")
    if base == "":
        raise click.BadParameter("it is empty", param_hint="--base")
    if (verify or recover) and offline:
        raise click.UsageError(f"--{'verify' if verify else 'recover'} asks the servers, and --offline asks none")
    if wait is not None and dry_run:
        raise click.UsageError("--wait has nothing to wait for in a dry run")
    if (
        dry_run and base is None
    ):  # The files under review say where Prometheus is, and must not choose who gets a token.
        prometheus_token_file = tuple(given for given in prometheus_token_file if "://" in given)
    connections = None if offline else click.get_current_context().with_resource(closing(_connections(options)))
    from reconciler.cli import output
    from reconciler.engine.reconcile import reconcile as run_pass
    from reconciler.engine.request import Request

    asks = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    result = run_pass(
        Request(
            options.signed_address(allowed_signers, pushes=not dry_run),
            options.kubeconfig,
            options.scope,
            dry_run=dry_run,
            offline=offline,
            base=base,
            without=without_cluster,
            clock=lambda: at or datetime.now(UTC),
            wait=wait,
            switch_source=switch_source,
            recover=recover,
            verify=verify,
            allow_prune=allow_prune,
            prometheus=prometheus_access(prometheus_token_file, prometheus_ca_file),
            git_host=None if dry_run else git_host(options, git_provider, git_api),
            confirm=_confirm if asks else None,
            connections=connections,
        )
    )
    if markdown:
        from reconciler.report import as_markdown

        markdown.write_text(as_markdown.result(result), encoding="utf-8")
    output.show_result(result, options.format)
    if exit_code and result.ok and result.changes:
        sys.exit(output.CHANGES_FOUND)
    output.finish(result.ok)


def _connections(options: Options) -> "Connections":
    """Made before the engine is imported, as that is most of the time for which the servers can work ahead."""
    from reconciler.documents.cache import Cached
    from reconciler.kube.connections import Connections
    from reconciler.kube.connector import Connector

    timeout = options.timeout.total_seconds()
    connections = Connections(Connector(options.kubeconfig, timeout))
    repo = options.repo.rpartition("@")[2]  # A token in the URL changes from run to run.
    place = (Path.cwd(), repo, options.path, options.kubeconfig or os.environ.get("KUBECONFIG"))
    connections.prefetch(Cached.latest("reads", ascii(place), options.cluster, options.intent), timeout)
    return connections


def _confirm(preview: "Result") -> bool:
    from reconciler.cli import output
    from reconciler.report import as_text

    # A cluster that did not answer the preview may answer the pass, so an error is a reason to ask too.
    if preview.ok and not preview.changes:
        return True
    output.show(as_text.result(preview), stderr=True)
    return click.confirm("Go ahead?", err=True)
