"""Sales for the views to show."""

import csv
import io

from basketd.simulation import shop_files
from tests.daemons import eventually

SETTINGS = ["--window", "5d", "--min-support", "20"]
BAD_FILE = b"Receipt,SKU,Quantity,Price\n1,0101,2x,1\n"
SCRIPT = "<script>window.hacked=1</script>"
HOSTILE = {
    "Strawberries": SCRIPT,
    "Double cream": '"><img src=x onerror="window.hacked=1"></template>',
    "Prosecco": "W" * 900,
    "Spaghetti": "\x1b[2J\x1b]0;owned\x07[bold red]pasta",
    "Pasta sauce": "\u202eecuas {{ 7 * 7 }}",
    "Minced beef": "A very long name that goes on and on " * 20,
    "Chicken": "鶏もも肉の唐揚げ用カット 大容量パック" * 3,
    "Curry paste": "معجون الكاري",
}


def days(count=12, customers=150):
    return list(shop_files(count, customers))


def hostile_days(count=12):
    """The best sellers have these names, and ids that are no friendlier."""
    files = []
    for name, content in days(count, customers=500):
        rows = list(csv.reader(io.StringIO(content.decode())))
        for row in rows:
            if row[3] in HOSTILE:
                row[2:4] = f"{row[2]} &item=#'\"<b>%+é", HOSTILE[row[3]]
        csv.writer(text := io.StringIO()).writerows(rows)
        files.append((name, text.getvalue().encode()))
    return files


def deliver(daemon, files):
    """Returns once the standings, which the daemon notes a moment later, have caught up too."""
    for name, content in files:
        seq = daemon.client.push(content, name)["seq"]
    eventually(lambda: (daemon.client.get("/v1/standings")["now"] or {}).get("seq") == seq)
