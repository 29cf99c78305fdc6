"""Sales for the views to show: the simulated grocer, as sparse as a real one, with two stores and odd names."""

import csv
import io

from basketd.simulation import shop_files

BAD_FILE = b"Receipt,SKU,Quantity,Price\n1,0101,2x,1\n"
SCRIPT = "<script>window.hacked=1</script>"
LONG = "Aged beef from the hills, minced twice and packed in a tray of five hundred grams, "
RENAMED = {
    "Strawberries": SCRIPT,
    "Double cream": '"><img src=x onerror="window.hacked=1"></template>',
    "Prosecco": "W" * 200,
    "Nappies": "\x1b[2J\x1b]0;owned\x07[bold red]nappies",
    "Baby wipes": "\u202esepiw {{ 7 * 7 }}",
    "Minced beef": LONG + "lean",
    "Bacon": LONG + "fatty",
    "Chicken": "鶏もも肉の唐揚げ用カット 大容量パック",
    "Curry paste": "معجون\u200f الكاري الأحمر الحار جدا للطبخ المنزلي",
    "Yoghurt": "Crème fraî\u00adche",
    "Biscuits": "50's biscuits",
    "Burgers": "Barbecue pack",
    "Burger buns": "Barbecue pack",
}
HOSTILE_ID = " &item=#'\"<b>%+é"


def days(count=12, customers=150):
    return list(shop_files(count, customers))


def supermarket():
    """Eight weeks in three files, whose names do not sort by date. The last brings half of one day late."""
    rows = []
    for _, content in shop_files(56, customers=250):
        header, *lines = csv.reader(io.StringIO(content.decode()))
        for line in lines:
            if line[3] in ("Strawberries", "Double cream"):
                line[2] += HOSTILE_ID
            line[3] = RENAMED.get(line[3], line[3])
            rows.append([*line, "North" if int(line[0]) % 3 else "Mill & Co"])
    parts = {"z.csv": [], "b.csv": [], "a.csv": []}
    for row in rows:
        parts[
            "a.csv" if "2025-05-20 14" < row[1] < "2025-05-21" else "b.csv" if row[1] > "2025-05" else "z.csv"
        ].append(row)
    files = []
    for name, part in parts.items():
        csv.writer(text := io.StringIO()).writerows([[*header, "Store"], *part])
        files.append((name, text.getvalue().encode()))
    return files


def deliver(daemon, files):
    for name, content in files:
        daemon.client.push(content, name)
