from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ..deploy_reports import show_plan
from ..targets import Target, prefix_option, project_options

if TYPE_CHECKING:
    from ...deploy.plan import Plan


@click.command()
@project_options
@prefix_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
def command(target: Target, prefix: str, yes: bool) -> None:
    """Drop the functions and their resources. Tables are left alone."""
    from ...deploy import undeploy

    project = target.connect()

    def ask(plan: Plan) -> None:
        show_plan(plan)
        if plan.changes and not yes:
            question = f"Drop these from {project.name}? Scripts that call them will fail."
            click.confirm(question, abort=True, err=True)

    if undeploy(project, prefix=prefix, on_plan=ask).changes:
        click.echo(f"Dropped from {project.name}.")
