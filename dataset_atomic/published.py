"""The counts that papers print for the complete benchmarks."""

# The papers' item counts for Yoochoose (16,766 and 29,618) are known misprints, and left out.
PUBLISHED = {
    "diginetica": {"train + valid examples": 719_470, "test examples": 60_858, "items": 43_097},
    "yoochoose1_64": {"train + valid examples": 369_859, "test examples": 55_898},
    "yoochoose1_4": {"train + valid examples": 5_917_745, "test examples": 55_898},
    "lastfm": {
        "train sessions": 269_847,
        "valid sessions": 5_996,
        "test sessions": 5_771,
        "items": 39_163,
    },
}
