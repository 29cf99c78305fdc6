"""Small random streams, and asking them questions."""

from hypothesis import strategies as st

from basketd.queries.asking import ask
from basketd.sales.money import UNIT
from tests.mining.streams import Feed
from tests.seeded import seeded

ITEMS = "abcdef"
quick = seeded(120)


def baskets(lowest=-3):
    """Some are nearly full, so that sets are derivable and closures are large."""
    items = st.sets(st.sampled_from(ITEMS), min_size=1)
    either = items | items.map(lambda lacking: set(ITEMS) - lacking or {"a"})
    return either.flatmap(lambda held: st.fixed_dictionaries(dict.fromkeys(sorted(held), st.integers(lowest, 9))))


BATCHES = st.lists(st.lists(baskets(), min_size=1, max_size=7), min_size=1, max_size=4)


@st.composite
def filters(draw, batches):
    known = st.sampled_from(sorted(set().union(*flat(batches))))
    smallest = draw(st.sampled_from([1, 1, 2, 3]))
    return {
        "with_": draw(st.lists(known, max_size=2) | st.just([])),
        "without": draw(st.lists(known, max_size=1)),
        "min_size": smallest,
        "max_size": draw(st.none() | st.integers(smallest, 4)),
    }


PAGES = st.fixed_dictionaries({"limit": st.just("all") | st.integers(0, 8), "offset": st.sampled_from([0, 0, 1, 4])})


def flat(batches):
    return [basket for batch in batches for basket in batch]


def mined(batches, **settings):
    """Utilities are whole amounts of money. A batch arrives each day."""
    feed = Feed(**settings)
    for day, batch in enumerate(batches):
        feed.add(
            [{item: round(amount * UNIT) for item, amount in each.items()} for each in batch], arrival=86_400 * day
        )
    return feed.mine()


def answer(snapshot, kind, **options):
    return ask(snapshot, kind.parse(options)).document()


def passes(itemset, with_, without, min_size, max_size):
    holds = set(with_) <= set(itemset) and not set(without) & set(itemset)
    return holds and min_size <= len(itemset) <= (max_size or len(itemset))


def assert_page(document, listed, expected, limit, offset):
    end = len(expected) if limit == "all" else offset + limit
    assert listed == expected[offset:end]
    assert document["more"] == (end < len(expected))
    assert document["total"] in (None, len(expected))


def figures(rows, *fields):
    return [(tuple(row["items"]), *(row[field] for field in fields)) for row in rows]
