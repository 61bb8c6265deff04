"""`dsh doctor`."""

import json
import sys
from dataclasses import asdict

import click

from ..options import boot_options
from ..runner import run_command
from ..safe_text import table


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as a JSON array.")
@boot_options
def doctor(as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """Check package versions, config, keys and endpoints.

    It asks each provider that has a key, or needs none, for its models, which costs nothing.
    """
    failed = False

    async def work() -> None:
        from .doctor_checks import examine

        nonlocal failed
        findings = await examine(profile, patches)
        rows = [[finding.status, finding.subject, " ".join(finding.message.split())] for finding in findings]
        click.echo(json.dumps(list(map(asdict, findings)), indent=2) if as_json else table(rows))
        failed = any(finding.status == "problem" for finding in findings)

    run_command(work)
    sys.exit(int(failed))
