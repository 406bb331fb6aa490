from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.argument("population")
@click.option("--entails", nargs=2, multiple=True, metavar="A B", help="Doing A entails doing B. Repeatable.")
@click.option("--entailments", type=click.Path(exists=True, dir_okay=False), help="A file of lines: A -> B")
@options.forms
@asking.with_client
def audit(
    client: "BlockingClient",
    population: str,
    entails: tuple[tuple[str, str], ...],
    entailments: str | None,
    form: str | None,
) -> None:
    """List where a population's norms go against your entailments. Nothing is inherited."""
    from normfusion.cli import output
    from normfusion.guardrails import entailment_pairs

    pairs = list(entails)
    for number, line in options.text_lines(entailments) if entailments else []:
        if not line.startswith("#"):
            try:
                pairs += entailment_pairs([line])
            except ValueError:
                raise click.UsageError(
                    f"{entailments}, line {number}: expected two behaviors with -> between"
                ) from None
    if not pairs:
        raise click.UsageError("give --entails or --entailments")

    findings = client.audit(population, pairs)
    rows = [
        [
            each.kind,
            " -> ".join(each.chain),
            output.conditions(each.context),
            f"{each.premise.behavior}: {each.status} ({each.premise.count:,})",
            f"{each.conclusion.behavior}: {output.verdict(each.conclusion)} ({each.conclusion.count:,})",
        ]
        for each in findings
    ]
    if findings or form:
        output.show(form, findings, ["finding", "entailment", "context", "they believe", "and yet"], rows)
    output.note(f"{output.plural(len(findings), 'finding')}.")
