"""Some of the baskets that are kept in full: those of a store, a till, some dates, weekdays or hours."""

import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.history.history import segments_of
from basketd.dataset.window import WindowView
from basketd.dataset.window.following import Follower
from basketd.dataset.window.lines import STAYING, Lines
from basketd.errors import BadSetting
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of, take_rows, with_room
from basketd.output.text import first_few
from basketd.sales.baskets import Labels, label_hash
from basketd.settings.mining import DAY
from basketd.settings.scope import Slice, hours_of, weekdays_of

EPOCH_WEEKDAY = 3  # 1970 began on a Thursday
LABELS_SHOWN = 10
EVERY_TID = slice(None)


def matches(baskets: WindowView, chosen: Slice, tids: Array | slice = EVERY_TID) -> Bools:
    """For each of the tids: whether the basket is present and in the slice."""
    is_in = baskets.lines.left_at[tids] > baskets.version
    for labels, wanted in ((baskets.stores, chosen.store), (baskets.tills, chosen.till)):
        if wanted:
            is_in &= labels is not None and np.isin(labels.codes[tids], _codes_of(labels, wanted))
    return is_in & _are_in_time(baskets.times[tids], chosen)


def _are_in_time(times: Int64s, chosen: Slice) -> Bools:
    is_in = np.ones(len(times), np.bool_)
    if chosen.start_time is not None:
        is_in &= times >= chosen.start_time
    if chosen.end_time is not None:
        is_in &= times < chosen.end_time
    if chosen.weekdays:
        is_chosen = np.zeros(7, np.bool_)
        is_chosen[list(weekdays_of(chosen.weekdays))] = True
        is_in &= is_chosen[(times // DAY + EPOCH_WEEKDAY) % 7]
    if chosen.hours:
        is_in &= np.any([(times - start) % DAY < length for start, length in hours_of(chosen.hours)], axis=0)
    return is_in


class SlicedWindow(Follower):
    """A slice of a window. It shares the window's lines."""

    def __init__(self, chosen: Slice) -> None:
        super().__init__()
        self._chosen = chosen
        self._labels: list[str] = []
        self._left_at = np.zeros(0, np.int64)

    def follow(self, source: WindowView) -> WindowView:
        chosen = self._chosen
        if chosen.is_whole:
            return source
        if (labels := _labels_meant(source, chosen)) != self._labels:
            self._labels = labels
            self._seen = None
        view = self._follow(source, len(source.item_support)).with_own_batches()
        return replace(view, derived_returns=lambda: returns_in(source, chosen))

    def _extended(self, source: WindowView, first: int) -> Lines:
        tids = len(source.lines.left_at)
        self._left_at = with_room(self._left_at, tids) if first else np.zeros(tids, np.int64)
        self._left_at[first:tids] = STAYING * matches(source, self._chosen, slice(first, None))
        return source.lines._replace(left_at=self._left_at[:tids])


class SlicedHistory:
    """A slice of history, as far as its baskets are kept in full. Only what is new in history is sliced again."""

    def __init__(self, chosen: Slice) -> None:
        self._chosen = chosen
        self._known: dict[Hashable, list[Segment]] = {}  # for each group of segments, by all that it depends on
        self._support = np.zeros(0, np.int64)  # in them all

    def follow(self, history: HistoryView, kept: WindowView) -> HistoryView:
        labels = tuple(_labels_meant(kept, self._chosen))
        kept_seqs = np.sort(kept.table["seq"])
        known: dict[Hashable, list[Segment]] = {}
        for group in _with_whole_batches(history.segments):
            lowest = min(segment.seq_range[0] for segment in group)
            highest = max(segment.seq_range[1] for segment in group)
            batches_kept = int(kept_seqs.searchsorted(highest, "right") - kept_seqs.searchsorted(lowest))
            key = tuple(segment.key for segment in group), batches_kept, labels
            known[key] = self._known[key] if key in self._known else self._sliced(group, kept)
        self._support = self._support_of(known, len(kept.item_support))
        self._known = known
        segments = tuple(chain.from_iterable(known.values()))
        baskets = sum(segment.size for segment in segments)
        return HistoryView(segments, baskets, self._support[: len(kept.item_support)])

    def _support_of(self, known: dict[Hashable, list[Segment]], codes: int) -> Int64s:
        """A new array, from the last one and the groups that came and left."""
        support = np.concatenate([self._support, np.zeros(max(0, codes - len(self._support)), np.int64)])
        for sign, groups, others in ((+1, known, self._known), (-1, self._known, known)):
            for segment in chain.from_iterable(groups[key] for key in groups.keys() - others.keys()):
                support[segment.lists.codes] += sign * segment.supports
        return support

    def _sliced(self, group: list[Segment], kept: WindowView) -> list[Segment]:
        tids = kept.tids_in(np.concatenate([segment.table["seq"] for segment in group]))
        return _segments_of(kept, tids[matches(kept, self._chosen, tids)])


def _with_whole_batches(segments: Iterable[Segment]) -> list[list[Segment]]:
    """The smallest groups of neighbours that split no batch."""
    groups: list[list[Segment]] = []
    for segment in segments:
        if not (groups and segment.skipped):
            groups.append([])
        groups[-1].append(segment)
    return groups


def returns_in(baskets: WindowView, chosen: Slice) -> Array:
    """The RETURN rows of the refunds that were made in the slice."""
    rows = baskets.returns
    for name, labels, wanted in (("store", baskets.stores, chosen.store), ("till", baskets.tills, chosen.till)):
        if wanted:
            texts = [*wanted, *(labels.texts[code] for code in _codes_of(labels, wanted))] if labels else wanted
            rows = rows[np.isin(rows[name], [label_hash(text) for text in texts])]
    return rows[_are_in_time(rows["time"], chosen)]


def check_labels(kept: WindowView, chosen: Slice) -> None:
    """Raise BadSetting for a store or a till that no kept basket has, since that is mostly a slip."""
    for noun, labels, wanted in (("store", kept.stores, chosen.store), ("till", kept.tills, chosen.till)):
        for text in wanted if kept.baskets else ():
            if labels is None:
                raise BadSetting(
                    f"No basket that is kept has a {noun}. If the exports have such a column, "
                    f"name it with --columns {noun}=HEADER."
                )
            if not _codes_of(labels, (text,)):
                known = sorted(labels.texts, key=lambda each: (len(each), each))
                shown = first_few(known, LABELS_SHOWN)
                raise BadSetting(f'No basket that is kept is from the {noun} "{text}". The {noun}s are {shown}.')


def _codes_of(labels: Labels, wanted: tuple[str, ...]) -> list[int]:
    """A label as it is written comes first, then one in another letter case."""
    codes = []
    for typed in wanted:
        text = unicodedata.normalize("NFC", typed)
        exact = [code for code, label in enumerate(labels.texts) if label == text]
        codes += exact or [code for code, label in enumerate(labels.texts) if label.casefold() == text.casefold()]
    return codes


def _labels_meant(baskets: WindowView, chosen: Slice) -> list[str]:
    """Which stores and tills the slice stands for. A new one may change that."""
    pairs = (baskets.stores, chosen.store), (baskets.tills, chosen.till)
    return [labels.texts[code] for labels, wanted in pairs if labels for code in _codes_of(labels, wanted)]


def history_of(baskets: WindowView) -> HistoryView:
    """The same baskets as vertical tid-lists, in which itemsets are counted."""
    return HistoryView(tuple(_segments_of(baskets, baskets.tids())), baskets.baskets, baskets.item_support)


def _segments_of(baskets: WindowView, tids: Int64s) -> list[Segment]:
    """Each batch has the times of just these baskets."""
    batch_of = baskets.batches_of(tids)
    order = np.argsort(batch_of, kind="stable")
    sizes = np.bincount(batch_of, minlength=len(baskets.table))
    table = baskets.table[sizes > 0]
    table["baskets"] = sizes[sizes > 0]
    starts = offsets_of(table["baskets"])[:-1]
    times = baskets.times[tids[order]]
    table["first_time"] = np.minimum.reduceat(times, starts)
    table["last_time"] = np.maximum.reduceat(times, starts)
    offsets, lines = take_rows(baskets.offsets, tids[order])
    return segments_of(table, offsets, baskets.items[lines], np.arange(len(baskets.item_support), dtype=np.int32))
