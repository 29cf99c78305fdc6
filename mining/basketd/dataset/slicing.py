"""Some of the baskets that are kept in full: those of a store, a till, some dates, weekdays or hours."""

import unicodedata
from dataclasses import replace

import numpy as np

from basketd.dataset.history import HistoryView
from basketd.dataset.history.history import segments_of
from basketd.dataset.window import WindowView
from basketd.errors import BadSetting
from basketd.numeric.arrays import Array, Bools, Int64s, take_rows
from basketd.output.text import first_few
from basketd.sales.baskets import Labels, label_hash
from basketd.settings.mining import DAY
from basketd.settings.scope import Slice, hours_of, weekdays_of

EPOCH_WEEKDAY = 3  # 1970 began on a Thursday
LABELS_SHOWN = 10


def matches(baskets: WindowView, chosen: Slice) -> Bools:
    """By tid: whether the basket is present and in the slice."""
    is_in = baskets.lines.left_at > baskets.version
    for labels, wanted in ((baskets.stores, chosen.store), (baskets.tills, chosen.till)):
        if wanted:
            is_in &= labels is not None and np.isin(labels.codes, _codes_of(labels, wanted))
    return is_in & _are_in_time(baskets.times, chosen)


def _are_in_time(times: Int64s, chosen: Slice) -> Bools:
    is_in = np.ones(len(times), np.bool_)
    if chosen.start_time is not None:
        is_in &= times >= chosen.start_time
    if chosen.end_time is not None:
        is_in &= times < chosen.end_time
    if chosen.weekdays:
        is_in &= np.isin((times // DAY + EPOCH_WEEKDAY) % 7, list(weekdays_of(chosen.weekdays)))
    if chosen.hours:
        is_in &= np.any([(times - start) % DAY < length for start, length in hours_of(chosen.hours)], axis=0)
    return is_in


def sliced(baskets: WindowView, chosen: Slice) -> WindowView:
    if chosen.is_whole:
        return baskets

    part = baskets.part(np.flatnonzero(matches(baskets, chosen)))
    return replace(part, derived_returns=lambda: returns_in(baskets, chosen))


def returns_in(baskets: WindowView, chosen: Slice) -> Array:
    """The RETURN rows of the refunds that were made in the slice."""
    rows = baskets.returns()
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


def history_of(baskets: WindowView) -> HistoryView:
    """The same baskets as vertical tid-lists, in which itemsets are counted."""
    tids = baskets.tids()
    batch_of = baskets.batches_of(tids)
    offsets, lines = take_rows(baskets.offsets, tids[np.argsort(batch_of, kind="stable")])
    table = baskets.table.copy()
    table["baskets"] = np.bincount(batch_of, minlength=len(table))
    same_codes = np.arange(len(baskets.item_support), dtype=np.int32)
    segments = segments_of(table, offsets, baskets.items[lines], same_codes)
    return HistoryView(tuple(segments), baskets.baskets, baskets.item_support)
