"""`reconcile recommend`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from reconciler.cli.options import Duration, Options, Time, option, prometheus_options, shared_options


@click.command()
@option("--history", type=Duration(), default="14d", help="How much usage to read.  [default: 14d]")
@click.option("--until", type=Time(), help="Read usage up to this time.  [default: now]")
@option(
    "--min-replicas",
    type=click.IntRange(1),
    default=2,
    metavar="N",
    help="Propose no fewer replicas than this.  [default: 2]",
)
@option("--timezone", default="UTC", metavar="ZONE", help="The time zone of proposed schedules.  [default: UTC]")
@prometheus_options
@click.option("--write", is_flag=True, help="Edit the intent files.")
@click.option("--push", metavar="BRANCH", help="Keep the edits as one commit on this branch, for a pull request.")
@shared_options()
def recommend(
    options: Options,
    history: timedelta,
    until: datetime | None,
    min_replicas: int,
    timezone: str,
    prometheus_token_file: tuple[str, ...],
    prometheus_ca_file: Path | None,
    write: bool,
    push: str | None,
) -> None:
    """Propose flavors, replicas and schedules from the usage in Prometheus, and moves that would save."""
    from zoneinfo import available_timezones

    from reconciler.cli import output
    from reconciler.kube.prometheus import PrometheusAccess
    from reconciler.model.problems import suggestion
    from reconciler.report import advice as report
    from reconciler.usage import recommend as usage
    from reconciler.usage.replicas import ReplicaPolicy

    if write and push is not None:
        raise click.UsageError("give --write or --push, not both")
    if not timedelta(hours=1) <= history <= timedelta(days=90):
        raise click.BadParameter("it must be from 1h to 90d", param_hint="--history")
    if timezone != "UTC" and timezone not in (zones := available_timezones() - {"localtime"}):
        raise click.BadParameter(f"there is no such zone. {suggestion(timezone, zones)}", param_hint="--timezone")
    now = datetime.now(UTC).replace(microsecond=0)
    credentials, policy = (
        PrometheusAccess.read(prometheus_token_file, prometheus_ca_file),
        ReplicaPolicy(min_replicas, timezone),
    )
    advice = usage.recommend(
        usage.RecommendRequest(
            options.address, options.scope, now, until or now, history, credentials, policy, write, push
        )
    )
    output.finish_with(options.format, report.data(advice), report.text(advice))
