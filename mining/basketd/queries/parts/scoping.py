"""Putting a question at a level and to a slice, and saying in its answer what that left out."""

from collections.abc import Callable, Iterator

import numpy as np

from basketd.dataset.levels import GroupCatalog
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.documents import AnswerMetadata, ScopeDocument
from basketd.output.text import counted, date_of
from basketd.queries.options import Scoped
from basketd.queries.parts.metadata import NO_BASKETS
from basketd.queries.questions import Listing, Rules, Top
from basketd.settings.mining import Threshold
from basketd.settings.scope import Slice
from basketd.stream.scopes import scoped
from basketd.stream.snapshot import Snapshot


def in_scope(snapshot: Snapshot, question: Scoped, budget: Budget, answering: Callable[[Snapshot], Answer]) -> Answer:
    """`answering` is given the snapshot of the question's level and slice."""
    chosen = Slice() if question.takes_whole or question.is_whole else question.slice
    counts_itself = isinstance(question, Listing) and question.can_skip_mining(snapshot.mining.min_support)
    needs = () if counts_itself else question.reads
    seen = scoped(snapshot, question.level, chosen, needs, budget, small=_may_keep_small(snapshot, question))
    answer = answering(seen)
    notes = answer.head["notes"]
    if question.is_scoped:
        notes += _on_raised_thresholds(snapshot, answer.head, question)
        shortfall = None
        if not chosen.is_whole and (question.about_history or chosen.is_dated):
            shortfall = reach_note(snapshot, chosen)
        if not chosen.is_whole and snapshot.history.baskets and NO_BASKETS in notes:
            notes[notes.index(NO_BASKETS)] = _why_empty(snapshot, seen, chosen)
        notes += [shortfall] if shortfall else []
        scope = ScopeDocument(level=question.level, slice=question.as_flags(), complete=not shortfall)
        answer.head.setdefault("scope", scope)
    if isinstance(seen.catalog, GroupCatalog) and seen.catalog.groups_nothing and snapshot.history.baskets:
        notes.append(f"No product that was sold has a {question.level}. Do the product file's ids match the sales'?")
    if warning := snapshot.sources.products().warning:
        notes.append(warning)
    return answer


def _may_keep_small(whole: Snapshot, question: Scoped) -> bool:
    """A fixed count that suits the whole suits any slice of it. A share may not, and nothing need suit a level."""
    thresholds = whole.mining.min_support, whole.mining.min_utility, whole.mining.min_baskets
    has_share = any(isinstance(each, Threshold) and each.is_share for each in thresholds)
    lists_all = isinstance(question, Top | Listing | Rules) and question.end is None
    return not lists_all and bool(question.level or (has_share and question.is_scoped))


def _on_raised_thresholds(whole: Snapshot, head: AnswerMetadata, question: Scoped) -> Iterator[str]:
    given = whole.mining.min_support
    used = head["thresholds"]
    remedy = " --all keeps to the setting, if it can." if isinstance(question, Top | Listing | Rules) else ""
    if isinstance(given, Threshold) and used.get("min_support", 0) > given.resolve(head["history"]["baskets"]):
        yield (
            f"--min-support {given} leaves too many sets at this level or in this slice, so this answer is of those "
            f"in at least {used['min_support']:,} baskets.{remedy}"
        )
    if used.get("top_k") and not whole.mining.kept_chuis:
        yield (
            f"--min-utility {whole.mining.min_utility} leaves too many sets at this level or in this slice, so this "
            f"answer is of the {used['top_k']:,} that earn most.{remedy}"
        )


def reach_note(snapshot: Snapshot, chosen: Slice) -> str | None:
    """A sentence, if baskets that are no longer kept in full may belong to the slice."""
    if snapshot.kept_is_all or (first_kept := snapshot.kept.first_time) is None:
        return None
    table = snapshot.history.table
    is_lost = ~np.isin(table["seq"], snapshot.kept.table["seq"])
    if chosen.start_time is not None:
        is_lost &= table["last_time"] >= chosen.start_time
    if chosen.end_time is not None:
        is_lost &= table["first_time"] < chosen.end_time
    reaches = f"This slice reaches past the baskets that are kept in full, which begin on {date_of(first_kept)[:10]}."
    if lost := int(table["baskets"][is_lost].sum()):
        return f"{reaches} It leaves out whichever of {counted(lost, 'older basket')} belong to it. See --keep-baskets."
    if (
        not snapshot.holds_all_baskets
        and chosen.is_dated
        and (chosen.start_time is None or chosen.start_time < first_kept)
    ):
        return f"{reaches} Older ones have left the --horizon."
    return None


def _why_empty(whole: Snapshot, seen: Snapshot, chosen: Slice) -> str:
    if chosen.hours and not whole.kept.has_times_of_day:
        return f"No basket matches {chosen.as_flags()}: the sales have dates, but no times of day."
    if seen.history.baskets:
        return f"No basket of the window matches {chosen.as_flags()}, but older ones do. Give their dates with --from."
    return f"No basket that is kept matches {chosen.as_flags()}."
