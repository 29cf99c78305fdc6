"""`basketd mine`: the Python API, from the command line."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from basketd.errors import BadSetting
from basketd.queries.options import Question
from basketd.queries.questions import Bundles, Listing, Rules, Top
from basketd.settings.cluster import Cluster
from basketd.settings.fields import flag_of
from basketd.settings.file import settings_in
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.scope import Scope
from basketd.settings.spending import Spending
from basketd_cli.cluster_mining import mined_on
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.local_mining import ending_at_interrupt, mined
from basketd_cli.options import Config, Format, Given, with_settings
from basketd_cli.progress import ask_and_show
from basketd_cli.views.look import Look
from basketd_cli.views.shop import MinerShop

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Each is one delivery, in this order. - is standard input.")
]


KINDS: dict[str, type[Question]] = {"bundles": Bundles, "chui": Top, "frequent": Listing, "rules": Rules}
THRESHOLD_OF = {"ndi": "min_support", "chui": "min_utility"}
FOR_CHUIS = ("sort", "expand", "min_utility", "top_k", "min_baskets")
CHUIS_AFTER_BUNDLES = "5"


@with_settings(Bundles, Top, Listing, Rules, Mining, Reading, Spending, Cluster, Look)
def mine(
    files: Files,
    given: Given,
    set: Annotated[
        Literal["bundles", "chui", "ndis", "dis", "ifs", "frequent", "rules"] | None,
        typer.Option(
            "--set",
            help="What is bought together (bundles), what earns most (chui), a border, all frequent sets, or rules. "
            "Default: a table shows bundles and then chui, and other formats list chui.",
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(
            "--sort", metavar="KEY", help="As for `top`, `itemsets` or `rules`: utility, support, lift, size..."
        ),
    ] = None,
    format: Format = "table",
    config: Config = None,
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML report, as `report` does.")
    ] = None,
) -> None:
    """Mine files or a chain's archive without a daemon, and print the result. Nothing is stored.

    \b
    Examples:
      basketd mine sales.csv
      basketd mine sales.csv --set bundles --products products.csv --level aisle
      basketd mine sales-*.csv --window 28d --exclude POST --min-size 2
      basketd mine s3://sales/chain --window 28d --store north
      basketd mine s3://sales/chain --set rules --cluster tcp://head:8786
      basketd mine retail.dat --set ndis --min-support 0.5% --all --format csv
    """
    questions = _questions(set, given | {"sort": sort}, format)
    settings = settings_in(config) | given
    Mining.parse(settings)  # a mistake is an error even in a setting of the miner that is not needed
    cluster = _cluster(given, report)
    needs = {name for question in questions for name in question.needs}
    off = {setting: "off" for name, setting in THRESHOLD_OF.items() if name not in needs}
    with ending_at_interrupt(), saying_if_kernels_compile(), ExitStack() as running:
        if report:
            from basketd_cli.views.reporting import check_output, write_report

            check_output(report)
            miner = mined(files, settings, lazily=True)
            write_report(report, MinerShop(miner), Look.parse(given), Scope.parse(given))
        elif cluster.cluster:
            miner = running.enter_context(mined_on(cluster, files, settings | off, questions))
        else:
            miner = mined(
                files, settings | off, lazily=questions[0].is_scoped or len(questions) > 1 or set == "frequent"
            )
        for question in questions:
            if question is not questions[0]:
                print()
            ask_and_show(miner, question, format)


def _cluster(given: Given, report: Path | None) -> Cluster:
    cluster = Cluster.parse(given)
    if "worker_memory" in given and not cluster.is_local:
        raise BadSetting("--worker-memory is for the workers that --cluster N starts. Leave it out.")
    if report and cluster.cluster:
        raise BadSetting("--report needs all baskets in one process. Leave out --report or --cluster.")
    return cluster


def _questions(chosen: str | None, given: Given, format: str) -> list[Question]:
    """With no --set, a table leads with bundles, unless a flag is not for them. Other formats list CHUIs."""
    if chosen is not None:
        return [_question(chosen, given)]
    if any(name in given for name in Bundles.names() if name not in Top.names()):
        return [_question("bundles", given)]
    chuis = _question("chui", given)
    if format != "table" or any(given.get(name) for name in FOR_CHUIS) or given.get("max_size") == "1":
        return [chuis]
    return [_question("bundles", given), _question("chui", {"limit": CHUIS_AFTER_BUNDLES} | given)]


def _question(chosen: str, given: Given) -> Question:
    kind = KINDS.get(chosen, Listing)
    for other, other_kind in KINDS.items():
        for name in other_kind.names():
            if given.get(name) is not None and name not in kind.names():
                remedy = f"Add --set {other}." if chosen == "chui" else "Leave one of them out."
                raise BadSetting(f"{flag_of(name)} does not apply to --set {chosen}. {remedy}")
    return kind.parse(given | {"set": chosen})
