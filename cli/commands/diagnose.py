import click

from ..deploy_reports import show_diagnosis
from ..targets import Target, project_options


@click.command()
@click.argument("instance")
@click.option(
    "--against", metavar="INSTANCE", help="Another instance of the same SQL, to compare with."
)
@project_options
def command(target: Target, instance: str, against: str | None) -> None:
    """Show which stage and which workers made a MaxCompute instance slow."""
    from ...deploy import diagnose

    show_diagnosis(diagnose(target.connect(), instance, against=against))
