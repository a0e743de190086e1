"""Size limits. A table past one of them is refused before it can exhaust memory."""

MAX_ROW_CHARACTERS = 10_000_000
MAX_LOADED_BYTES = 1_000_000_000  # JSON and spreadsheets, which cannot be streamed
MAX_SHEET_CELLS = 50_000_000  # the empty ones between the filled ones take memory too
MAX_JSON_KEYS = 16_384
MAX_JSON_DEPTH = 100
HEADER_SEARCH_ROWS = 100
