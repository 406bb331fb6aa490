from typing import TYPE_CHECKING, Any

import click

from normfusion.cli import asking, options
from normfusion.cli.options import Given

if TYPE_CHECKING:
    from normfusion.analysis.explanation import Explanation, Reason
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.argument("population")
@click.argument("behavior")
@options.context
@click.option("--status", help="Only this norm.")
@options.speakers
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="How many testimonies to list.")
@click.option("--reliability", type=float, default=0.9, show_default=True, help="Of the testimony that would flip it.")
@click.option("--derivations", is_flag=True, help="Show how the calculus gets each truth from the others.")
@options.as_json
@asking.with_client
def explain(
    client: "BlockingClient",
    population: str,
    behavior: str,
    where: Given,
    status: str | None,
    who: Given,
    limit: int,
    reliability: float,
    derivations: bool,
    form: str | None,
) -> None:
    """Give a frame's ruling, and say why its norms are true or false."""
    from normfusion.cli import output
    from normfusion.client.questions import six

    context, speakers = asking.one_frame(client, population, behavior, where).context, options.speaker_set(who)
    found = client.explain(population, behavior, context, speakers=speakers, limit=limit, reliability=reliability)
    found.norms = [each for each in found.norms if not status or each.status == six(status)]
    if form:
        return output.json_lines([found])

    frame, rules = found.frame, found.rules
    output.say(f"{output.title(frame)}: {frame.headline}", bold=True)
    output.say()
    output.say(f"The verdict, which weighs each speaker as a witness: {output.verdict(frame)}.", bold=True)
    quorum = f" and {rules['quorum']} testimonies count" if rules["quorum"] > 1 else ""
    output.say(f"A norm is true when the middle of its interval reaches {rules['threshold']}{quorum}.")
    output.say()
    header = ["status", "truth", "belief", "score", "consensus", f"would flip with (at {found.reliability})"]
    output.table(header, (_norm_row(each, found) for each in found.norms))
    for derivation in (text for each in found.norms for text in each.derivations if derivations):
        output.say(f"  {derivation}")

    output.say()
    counted = output.plural(frame.count, "testimony", "testimonies")
    output.say(f"{counted} from {output.plural(found.speakers, 'speaker')}; conflict {found.conflict:.2f}.", bold=True)
    if found.repeaters:
        output.say("Heaviest repeaters: " + ", ".join(f"{name} ({count:,})" for name, count in found.repeaters.items()))
    output.say(_last_flip(found))
    if found.testimonies:
        output.say()
        output.table(
            ["speaker", "said", "reliability", "discourse", "time", "id"], map(_testimony_row, found.testimonies)
        )
    if (more := frame.count - len(found.testimonies)) > 0:
        output.say(f"... and {more:,} earlier. --limit shows more.")
    return None


def _norm_row(norm: "Reason", found: "Explanation") -> list[object]:
    from normfusion.cli.output import interval

    more = f"{norm.to_flip:,} more {norm.flipped_by}" if norm.to_flip else "over 100 million"
    agreed = interval(found.frame.consensus[norm.status])
    return [norm.status, str(norm.truth).lower(), interval(norm.interval), f"{norm.score:.4f}", agreed, more]


def _last_flip(found: "Explanation") -> str:
    if not found.cause:
        return "Nothing has flipped" + _since(found)
    flips = ", ".join(f"{'now' if each.truth else 'no longer'} {each.status}" for each in found.last_flips)
    cause = found.cause
    why = f"{cause['speaker']} said {_said(cause)} at {cause['reliability']}" if "speaker" in cause else "a retraction"
    return f"Last flip: {flips}, when {why} (id {cause['id']})."


def _said(event: dict[str, Any]) -> str:
    return str(event.get("status") or ", ".join(f"{name} {share}" for name, share in event["mass"].items()))


def _testimony_row(event: dict[str, Any]) -> list[object]:
    from normfusion.cli.output import moment
    from normfusion.events.fields import epoch_ms

    time = moment(epoch_ms(event["time"]))
    return [event["speaker"], _said(event), event["reliability"], event.get("discourse", "-"), time, event["id"]]


def _since(found: "Explanation") -> str:
    if found.erased:
        return " since an erasure."
    return " since testimony expired, or an operator's change." if found.frame.version else "."
