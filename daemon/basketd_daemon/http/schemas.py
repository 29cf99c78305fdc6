"""JSON schemas of the answers, for the API's description. Fields that come only on request are optional."""

from typing import Any

Schema = dict[str, Any]


def _object(optional: dict[str, Schema] | None = None, /, **fields: Schema) -> Schema:
    return {"type": "object", "required": list(fields), "properties": fields | (optional or {})}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _map(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _each(schema: Schema, names: str) -> dict[str, Schema]:
    return dict.fromkeys(names.split(), schema)


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


COUNT, NUMBER, TEXT, FLAG = ({"type": name} for name in ("integer", "number", "string", "boolean"))
TEXTS = _list(TEXT)
NAMED = {"items": TEXTS, "names": TEXTS}
SPAN = {"baskets": COUNT, "from": _or_null(TEXT), "to": _or_null(TEXT)}
THRESHOLDS = dict.fromkeys(("min_utility", "min_confidence", "min_lift", "fdr"), NUMBER)
THRESHOLDS |= dict.fromkeys(("min_support", "theta", "min_baskets", "max_size"), COUNT) | {"top_k": _or_null(COUNT)}
PAGE = {"total": _or_null(COUNT), "offset": COUNT, "more": FLAG}
HEAD = {
    "query": TEXT,
    "seq": COUNT,
    "generation": COUNT,
    "stale": FLAG,
    "stale_reasons": TEXTS,
    "basis": _or_null(TEXT),
    "thresholds": _object(THRESHOLDS),
    "window": _object(**SPAN, batches=COUNT, utility=NUMBER, partial=FLAG),
    "history": _object(**SPAN),
    "notes": TEXTS,
}

EARNERS = _list(_object(**NAMED, support=COUNT, utility=NUMBER, lift=_or_null(NUMBER), one_basket=_or_null(FLAG)))
FIGURES = NAMED | {"support": COUNT, "lift": _or_null(NUMBER), "window_support": COUNT}
FIGURES |= {"window_lift": _or_null(NUMBER), "utility": NUMBER, "one_basket": FLAG}
BOUND = _object(value=COUNT, terms=_list(_object(**NAMED, sign=COUNT, support=COUNT)))
IN_BORDERS = _object(
    border=_or_null(TEXT),
    ruled_out_by=_or_null(_object(**NAMED, border=_or_null(TEXT), support=COUNT)),
    bounds=_or_null(_object(lower=BOUND, upper=BOUND)),
    reason=TEXT,
)
SHARE = _object(item=TEXT, name=TEXT, utility=NUMBER, share=_or_null(NUMBER), returns=COUNT, returned_utility=NUMBER)
EXPLANATION = _object(
    borders=_or_null(IN_BORDERS),
    chui=_or_null(_object(listed=FLAG, reason=TEXT)),
    closure=_or_null(_object(**NAMED)),
    shares=_list(SHARE),
)
BASKETS = _list(_object(receipt=TEXT, time=TEXT, seq=COUNT, size=COUNT, utility=NUMBER))
RULE = dict.fromkeys(("if", "if_names", "then", "then_names"), TEXTS)
RULE |= dict.fromkeys(("confidence", "lift", "leverage"), NUMBER)
TREND = dict.fromkeys(("expected", "extra", "ratio", "p", "q"), NUMBER)
PERIODS = _list(_object(**SPAN, seq=COUNT, support=COUNT, share=NUMBER, utility=_or_null(NUMBER)))
MOVED = _object(
    count=COUNT, complete=FLAG, more=FLAG, itemsets=_list(_object({"utility": NUMBER}, **NAMED, support=COUNT))
)
CHANGE = _object(
    {name: HEAD[name] for name in ("basis", "thresholds", "window", "history")}
    | _each(_object(size=COUNT, entered=MOVED, left=MOVED), "ndis chui"),
    **_each(COUNT, "id since_seq seq generation") | {"time": TEXT, "lost": FLAG},
)
RANKING = _or_null(_object(seq=COUNT, to=TEXT, combinations=_list(TEXTS)))
SETTINGS = _map({"type": ["string", "array"], "items": TEXT})
PART = _object(name=TEXT, kind=TEXT, bytes=COUNT, arrays=_list(_object(name=TEXT, dtype=TEXT, shape=_list(COUNT))))
CHECKPOINT = _object(**_each(COUNT, "seq generation version"), time=NUMBER, settings=SETTINGS, parts=_list(PART))
DELIVERY = _object(
    **_each(COUNT, "delivery bytes batches baskets returns emptied repeats bad_rows"),
    **_each(TEXT, "state name source arrived") | _each(NUMBER, "utility returned"),
    **_each(_or_null(COUNT), "first_seq last_seq replaces") | _each(_or_null(TEXT), "first_time last_time reason"),
    notes=TEXTS,
)
STATUS = _object(
    **HEAD | _each(COUNT, "baskets accepted_seq rejections pid") | _each(TEXT, "started state"),
    **_each(_or_null(TEXT), "last_delivery listen"),
    counts=_object(**_each(COUNT, "ndis dis ifs chui")),
    problems=_map(TEXT),
    paused=FLAG,
    backlog=_object(batches=COUNT, baskets=COUNT),
    last_search_seconds=NUMBER,
    checkpoint=_object(seq=_or_null(COUNT), time=_or_null(TEXT)),
    since_start=_map(NUMBER),
    watch=_or_null(_object(path=TEXT, waiting=COUNT)),
)

ANSWERS: dict[tuple[str, str], Schema] = {
    ("GET", "/v1/top"): _object(
        {"combinations": EARNERS, "suggested_exclusion": TEXT}, **HEAD, **PAGE, expanded=FLAG, itemsets=EARNERS
    ),
    ("GET", "/v1/itemsets"): _object(
        {"error": TEXT},
        **HEAD | PAGE | {"set": TEXT, "closed": FLAG, "maximal": FLAG},
        itemsets=_list(_object(**NAMED, support=COUNT, lift=NUMBER)),
    ),
    ("GET", "/v1/support"): _object(
        PAGE | {"itemsets": _list(_object(**FIGURES)), "explanation": EXPLANATION, "baskets": BASKETS}, **HEAD | FIGURES
    ),
    ("POST", "/v1/support"): _object(**HEAD, itemsets=_list(_object(**FIGURES, unknown=FLAG))),
    ("GET", "/v1/rules"): _object(
        {"suggested_exclusion": TEXT}, **HEAD, **PAGE, rules=_list(_object(**RULE, support=COUNT))
    ),
    ("GET", "/v1/trends"): _object(
        **HEAD | PAGE | {"before": _object(**SPAN), "tested": COUNT},
        trends=_list(_object(**NAMED, window_support=COUNT, before_support=COUNT, **TREND)),
    ),
    ("GET", "/v1/history"): _object(**HEAD, **PAGE, **NAMED, by=TEXT, periods=PERIODS),
    ("GET", "/v1/sales"): _object(**HEAD, **PAGE, by=TEXT, periods=PERIODS),
    ("GET", "/v1/products"): _object(
        **HEAD, **PAGE, itemsets=_list(_object(**NAMED, support=COUNT, window_support=COUNT))
    ),
    ("GET", "/v1/inspect"): _object(
        **HEAD | PAGE | NAMED | {"support": COUNT, "utility": NUMBER, "twu": NUMBER},
        ch_list=_list(_object(seq=COUNT, tid=COUNT, eu=NUMBER, ru=NUMBER)),
    ),
    ("GET", "/v1/changes"): _object(
        **{name: HEAD[name] for name in ("query", "seq", "generation", "stale", "stale_reasons")},
        **_each(FLAG, "missed more"),
        last=COUNT,
        changes=_list(CHANGE),
    ),
    ("GET", "/v1/standings"): _object(
        **_each(RANKING, "now before"),
        generation=_or_null(COUNT),
        sizes=_list(_object(**_each(COUNT, "seq ndis dis ifs"), to=TEXT)),
    ),
    ("GET", "/v1/checkpoint"): _object(query=TEXT, checkpoint=_or_null(CHECKPOINT)),
    ("GET", "/v1/status"): STATUS,
    ("GET", "/v1/settings"): _object(config=_or_null(TEXT), settings=SETTINGS),
    ("GET", "/healthz"): _object(ok=FLAG, problems=_map(TEXT)),
    ("GET", "/v1/batches"): _object(deliveries=_list(DELIVERY), next=_or_null(COUNT)),
    ("POST", "/v1/batches"): _object(
        **_each(COUNT, "seq batches baskets repeats"),
        **_each(FLAG, "duplicate stale"),
        delivery=_or_null(COUNT),
        notes=TEXTS,
    ),
    ("POST", "/v1/retract"): DELIVERY,
    ("POST", "/v1/dismiss"): _object(dismissed=COUNT),
    ("POST", "/v1/verify"): _object(ok=FLAG, seq=_or_null(COUNT), problems=TEXTS, notes=TEXTS, compared=_map(COUNT)),
    ("POST", "/v1/checkpoint"): _object(seq=COUNT, generation=COUNT, bytes=COUNT, seconds=NUMBER),
    ("POST", "/v1/pause"): _object(paused=FLAG),
    ("POST", "/v1/resume"): _object(paused=FLAG),
    ("POST", "/v1/reload"): _object(changes=TEXTS, notes=TEXTS),
    ("POST", "/v1/stop"): _object(stopped=FLAG, pid=COUNT),
}
