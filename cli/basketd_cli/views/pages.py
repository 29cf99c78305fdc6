"""The templates that the dashboard and the report share, filled in."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from basketd.api.client import Document
from basketd.output.inert import inert
from basketd.output.text import counted
from basketd_cli import wording
from basketd_cli.views import charts, panels, phrases
from basketd_cli.views.look import Look

QUICK: dict[str, panels.Panel] = {
    "rejections": panels.rejections,
    "sales": panels.sales,
    "top": panels.top,
    "borders": panels.borders,
}
SEARCHING: dict[str, panels.Panel] = {"graph": panels.graph, "rules": panels.rules, "trends": panels.trends}


@dataclass(frozen=True)
class Extras:
    """What a report carries with it, and a dashboard asks for when it is wanted."""

    made: str
    products: Markup
    itemsets: Mapping[str, Markup]  # by address


def address(items: list[str]) -> str:
    """Names an itemset, both after the # of a link and in the dashboard's request for it."""
    return urlencode({"item": sorted(items)}, doseq=True, errors="surrogateescape")


class Pages:
    """Every value is escaped, and its control characters are spelled out, on its way into a template."""

    def __init__(self, look: Look, *, live: bool) -> None:
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            finalize=lambda value: inert(value) if type(value) is str else value,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals.update(look=look, live=live, address=address, counted=counted)
        self._templates.globals.update(charts=charts, phrases=phrases, wording=wording)
        self._templates.filters["count"] = "{:,}".format
        for name in self._templates.list_templates(["html"]):  # compiled now, and not while somebody waits
            self._templates.get_template(name)
        self._script, self._style = (
            Markup((files(__package__) / "templates" / name).read_text("utf-8")) for name in ("page.js", "page.css")
        )
        digest = b64encode(sha256(self._script.encode()).digest()).decode()
        self.policy = (
            f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
            "base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * live
        )

    def part(self, name: str, answer: Document) -> Markup:
        template = "refusal" if "error" in answer else name
        return Markup(self._templates.get_template(f"{template}.html").render(answer=answer))

    def health(self, status: Document | None, trouble: str | None = None) -> Markup:
        return Markup(self._templates.get_template("health.html").render(status=status, trouble=trouble))

    def page(self, parts: Mapping[str, Markup], extras: Extras | None = None) -> str:
        return self._templates.get_template("page.html").render(
            parts=parts, extras=extras, script=self._script, style=self._style, policy=self.policy
        )
