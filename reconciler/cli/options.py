"""The options that mean the same in every command."""

import functools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from reconciler.model.structs import replace

if TYPE_CHECKING:
    from reconciler.git.repository import Address
    from reconciler.kube.git_host import GitHost
    from reconciler.kube.prometheus import PrometheusAccess
    from reconciler.model.results.result import Scope

Command = Callable[..., None]

FOR_REVIEW = ("markdown", "github")
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        from reconciler.model.k8s.units import duration

        try:
            return value if isinstance(value, timedelta) else duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Time(click.ParamType[datetime]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            time = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        except ValueError:
            time = None
        if time is None or not 2000 < time.year < 2200:
            self.fail("write it like 2030-01-31T08:00, which is UTC, or 2030-01-31T08:00+01:00", param, ctx)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC)


allowed_signers_option = click.option(
    "--allowed-signers",
    envvar="RECONCILER_ALLOWED_SIGNERS",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Refuse source commits that none of these SSH keys signed, and state commits that reconciler did not.",
)
at_option = click.option("--at", type=Time(), help="Plan as if it were this time. UTC, unless it has an offset.")


class Options(Struct, frozen=True):
    repo: str
    ref: str | None
    path: str
    state_repo: str | None
    kubeconfig: str | None
    intent: tuple[str, ...]
    cluster: tuple[str, ...]
    timeout: timedelta
    format: str
    verbose: bool

    @property
    def address(self) -> "Address":
        from reconciler.git.repository import Address

        return Address(self.repo, self.ref, self.path, self.state_repo, self.timeout.total_seconds())

    def signed_address(self, allowed_signers: Path | None, *, pushes: bool) -> "Address":
        from reconciler.git.signatures import SIGNING_KEY

        if allowed_signers and pushes and not os.environ.get(SIGNING_KEY, "").strip():
            raise click.UsageError(f"--allowed-signers needs a key in {SIGNING_KEY}, to sign the state with")
        return replace(self.address, allowed_signers=allowed_signers)

    @property
    def scope(self) -> "Scope":
        from reconciler.model.results.result import Scope

        def names(given: tuple[str, ...]) -> frozenset[str]:
            return frozenset(name.strip() for text in given for name in text.split(","))

        return Scope(names(self.intent), names(self.cluster))


def option(name: str, **settings: Any) -> Callable[[Command], Command]:
    variable = f"RECONCILER_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, envvar=variable, **settings)


def prometheus_options(command: Command) -> Command:
    token = option(
        "--prometheus-token-file",
        multiple=True,
        metavar="[URL=]FILE",
        help="A bearer token for the Prometheus at this URL, or for all. Repeatable.",
    )
    authority = option(
        "--prometheus-ca-file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Trust these CA certificates for Prometheus instead of the system's.",
    )
    return token(authority(command))


def git_host_options(command: Command) -> Command:
    provider = option(
        "--git-provider",
        type=click.Choice(["github", "gitlab", "gitea"]),
        help="The kind of your own git host, for commit statuses.",
    )
    api = option("--git-api", metavar="URL", help="That host's API, if it is not in the usual place.")
    return provider(api(command))


def git_host(options: Options, provider: str | None, api: str | None) -> "GitHost | None":
    """Where to post commit statuses, if there is a token for that."""
    if not (token := os.environ.get("RECONCILER_COMMIT_STATUS_TOKEN", "").strip()):
        return None
    from reconciler.git.repository import Repository
    from reconciler.kube.git_host import GitHost

    if api and not api.startswith(("https://", "http://")):
        raise click.BadParameter("it must start with https:// or http://", param_hint="--git-api")
    with Repository(options.address) as repository:
        return GitHost.of(repository.url, token, provider, api)


def prometheus_access(token_files: Sequence[str], authority: Path | None) -> "Callable[[], PrometheusAccess]":
    """What is wrong with the files is said at once."""
    from reconciler.kube.prometheus import PrometheusAccess

    read = functools.partial(PrometheusAccess.read, token_files, authority)
    if token_files or authority:
        read()
    return read


def names_of(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes the names of the documents of a kind, from a local fleet's files."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        from reconciler.documents.folder import Folder
        from reconciler.documents.load import load_names

        root = Path(context.params.get("repo") or ".", context.params.get("path") or ".")
        return [name for name in load_names(Folder(root), kind) if name.startswith(typed)]

    return complete


def _shared(formats: Sequence[str]) -> Iterator[Callable[[Command], Command]]:
    yield option("--repo", default=".", metavar="PATH|URL", help="The fleet's repository.  [default: this folder]")
    yield option("--ref", metavar="REF", help="A branch, tag or commit.  [default: HEAD]")
    yield option("--path", default=".", metavar="FOLDER", help="The fleet's folder in the repository.")
    yield option("--state-repo", metavar="PATH|URL", help="Keep the state branch in another repository.")
    yield option(
        "--kubeconfig",
        metavar="FILE",
        help="The file to reach clusters with.  [default: $KUBECONFIG, or ~/.kube/config]",
    )
    for kind in ("intent", "cluster"):
        text = f"Apply and show only this {kind}. Placement still considers all. Repeatable."
        yield option(f"--{kind}", multiple=True, metavar="NAME", shell_complete=names_of(kind.title()), help=text)
    yield option(
        "--timeout",
        type=Duration(),
        default="30s",
        help="How long to wait for one answer from a cluster or git.  [default: 30s]",
    )
    yield option(
        "--format",
        type=click.Choice(["text", "json", *formats]),
        default="text",
        help="How to print the result.  [default: text]",
    )
    yield option("--verbose", is_flag=True, help="Log details to stderr.")


def shared_options(*formats: str) -> Callable[[Command], Command]:
    """Gives a command its `Options`, and reports a Refusal in the chosen format. All have text and JSON."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            if click.get_current_context().invoked_subcommand:
                return
            from reconciler.cli.output import refusals_reported

            options = Options(**{name: arguments.pop(name) for name in Options.__struct_fields__})
            if not options.timeout:
                raise click.BadParameter("it must be above zero", param_hint="--timeout")
            log_to_stderr(options.verbose)
            with refusals_reported(options.format):
                command(options, **arguments)

        decorated: Command = wrapper
        for add in reversed(list(_shared(formats))):
            decorated = add(decorated)
        return decorated

    return decorate


def log_to_stderr(verbose: bool = False) -> None:
    log = logging.getLogger("reconciler")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
