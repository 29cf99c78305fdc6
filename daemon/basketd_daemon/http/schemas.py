"""JSON schemas of the queries' answers, for the API's description. Fields that come only on request are optional."""

from typing import Any

Schema = dict[str, Any]


def _object(optional: dict[str, Schema] | None = None, /, **fields: Schema) -> Schema:
    return {"type": "object", "required": list(fields), "properties": fields | (optional or {})}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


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
    ("GET", "/v1/history"): _object(
        **HEAD | PAGE | NAMED | {"by": TEXT},
        periods=_list(_object(**SPAN, seq=COUNT, support=COUNT, share=NUMBER, utility=_or_null(NUMBER))),
    ),
    ("GET", "/v1/inspect"): _object(
        **HEAD | PAGE | NAMED | {"support": COUNT, "utility": NUMBER, "twu": NUMBER},
        ch_list=_list(_object(seq=COUNT, tid=COUNT, eu=NUMBER, ru=NUMBER)),
    ),
}
