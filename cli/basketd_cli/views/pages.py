"""The HTML that the dashboard and the report share.

A shop has too many products to write a page for each. So the page of a product, and that of a search, is a frame that
the browser fills in from the rows of an answer.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from basketd.api.client import Document
from basketd.output.searching import IGNORED, PLAIN_LETTERS
from basketd.output.text import counted
from basketd_cli import wording
from basketd_cli.views import attention, charts, controls, phrases
from basketd_cli.views.choice import Choice, Days
from basketd_cli.views.look import Look
from basketd_cli.views.overview import CHANGES, Overview

FOUND = 50  # products that a search lists


class Pages:
    """Fills in the templates. Every value is escaped, and made `readable`, on its way into one."""

    def __init__(self, look: Look, *, live: bool) -> None:
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            finalize=lambda value: phrases.readable(value) if type(value) is str else value,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals.update(look=look, live=live, counted=counted, Days=Days, Choice=Choice)
        self._templates.globals.update(attention=attention, charts=charts, controls=controls)
        self._templates.globals.update(phrases=phrases, wording=wording, CHANGES=CHANGES)
        self._templates.filters["count"] = "{:,}".format
        self._style = _read("templates/page.css")
        scripts = ("products", "navigation", "dashboard" if live else "report")
        self._script = Markup("\n").join(_read(f"scripts/{name}.js") for name in scripts)
        digest = b64encode(sha256(self._script.encode()).digest()).decode()
        self.policy = (
            f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
            "base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * live
        )

    def compile(self) -> None:
        """Now, and not while somebody waits."""
        for name in self._templates.list_templates(["html"]):
            self._templates.get_template(name)

    def part(self, template: str, /, **values: object) -> Markup:
        return Markup(self._templates.get_template(f"{template}.html").render(values))

    def page(self, parts: Mapping[str, Markup], embedded: Iterable[tuple[str, str]] = ()) -> str:
        """`parts` go into the elements with their ids. A report has the rest `embedded`, as ids and base64."""
        rules = {"ignored": IGNORED, "letters": PLAIN_LETTERS, "controls": phrases.DIRECTION_CONTROLS, "found": FOUND}
        return self.part(
            "page",
            parts=parts,
            embedded=embedded,
            rules=rules,
            script=self._script,
            style=self._style,
            policy=self.policy,
        )


def changes_of(overview: Overview) -> dict[str, Document]:
    """For each product that rose or fell, what its page says of that."""
    return {
        row["items"][0]: {
            "rising": row["extra"] > 0,
            "shift": phrases.shift(row),
            "now": f"{row['window_support']:,}",
            "before": f"{row['before_support']:,}",
            "expected": phrases.usual(row["expected"]),
        }
        for row in overview.trends.get("trends", ())
    }


def _read(path: str) -> Markup:
    return Markup((files(__package__) / path).read_text("utf-8"))
