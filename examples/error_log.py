"""Write a made-up error log of twenty servers, for docs/input.md: python error_log.py > errors.csv

Most errors come alone. But a full disk brings two others after it, and an expired certificate one.
"""

import random
from datetime import datetime, timedelta

START = datetime(2025, 4, 7, 8)
HOURS = 8
ALONE = ["HTTP_404", "SLOW_QUERY", "LOGIN_FAILED", "CACHE_MISS", "RATE_LIMIT", "DNS_RETRY", "HTTP_502", "DB_WRITE"]
FAULTS = [["DISK_FULL", "DB_WRITE", "HTTP_500"], ["CERT_EXPIRED", "TLS_HANDSHAKE"]]

chance = random.Random(1)
events = []
for codes in [[chance.choice(ALONE)] for _ in range(2000)] + FAULTS * 40:
    host = f"web-{chance.randint(1, 20)}"
    time = START + timedelta(seconds=chance.randrange(HOURS * 3600))
    for code in codes:
        events.append((time, host, code))
        time += timedelta(seconds=chance.randint(1, 40))

print("time,host,code")
for time, host, code in sorted(events):
    print(f"{time},{host},{code}")
