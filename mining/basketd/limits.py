"""Every stated limit. The table in docs/reliability.md lists the same figures."""

MIB = 1 << 20

DELIVERY_BYTES = 2048 * MIB  # as sent, and once decompressed
LINE_BYTES = 4 * MIB
BASKET_ITEMS = 20_000
NAME_CHARACTERS = 1000
FILE_VERSIONS = 400  # the latest files of one name, of which a new one may be a longer version
HISTORY_BASKETS = 2**31 - 1  # supports are 32-bit
MONEY_PLACES = 4  # amounts are exact to this many decimals
TOTAL_UTILITY = 2**61  # the sum of absolute utilities in a delivery or a window, in units of 0.0001
DELIVERY_LINES = 60_000_000  # items sold, each counted once for every line that it is on
LINE_MEMORY = 40  # bytes reckoned for each of those lines while the daemon takes them in,
TEXT_MEMORY = 3  # and for each byte of the distinct ids, names and times
LEAST_ROOM = 64 * MIB  # a delivery may take this much however little is free
DOCUMENT_BYTES = 256 * MIB  # a JSON document or an unzipped workbook, which cannot be read in blocks
TABLE_COLUMNS = 20_000  # in a header, a row or a schema; for JSON, the distinct fields
TABLE_CELLS = 2**31  # rows times the columns that are read
BLANK_CELL_BYTES = 512 * MIB  # what a workbook's sheets may take beyond what its size explains
CONNECTIONS = 256  # on the socket, and as many again over TCP
HEADER_BYTES = 64 * 1024  # a request's line and headers
QUERY_BODY_BYTES = 16 * MIB  # the body of any request but a delivery
CLIENT_SILENCE_SECONDS = 30  # a client that stalls this long in mid-request or mid-answer is dropped
PAUSED_READERS = 2  # but this many on a listener may pause in mid-answer, as a pager does,
PAUSED_READER_SECONDS = 4 * 3600  # for this long
UPLOADS_IN_MEMORY_BYTES = 64 * MIB  # all deliveries on their way in; beyond this they wait on disk
UPLOADS_ON_DISK_BYTES = 2 * DELIVERY_BYTES

QUERY_BYTES = 512 * MIB  # what a query to the daemon may hold while it searches or enumerates
QUERY_SECONDS = 10  # what it may take, or each page of one that streams
QUERY_SEARCHES = 2  # such queries at work at one time; others wait
CACHED_SCOPES = 8  # levels and slices whose baskets and results are kept for the next question
QUERY_STREAMS = 8  # unlimited lists that are being sent at one time; others get 429
SPREADSHEET_ROWS = 2**20 - 1  # Excel's limit, less the header
CHANGES_PAGE = 100
SUPPORT_ITEMSETS = 100_000  # in one call
EXPLAINED_ITEMS = 12  # bounds take the supports of all 2^n subsets
CHANGED_ITEMSETS = 50_000  # kept for each of a change's four lists; the counts are always whole
CHANGES_BYTES = 128 * MIB  # past this, a large record of a change makes the oldest go
BACKLOG_DELIVERIES = 10_000  # received, and not yet on disk
BACKLOG_BYTES = 4096 * MIB  # of those
BACKLOG_LINES = 20_000_000  # on disk, and waiting for the miners
LEDGER_PAGE = 10_000  # deliveries in one answer
STANDING_RANKS = 30  # the best combinations whose ranks are remembered, to show how they moved
STANDING_SEARCHES = 60  # the latest searches, for which the borders' sizes are remembered
STANDING_DAYS = 366  # before those, one a day
MOST_SUGGESTIONS = 1000
