"""The options of `convert log`."""

LOG_OPTIONS = ("session", "user", "item", "time", "gap", "test_days", "min_item_count")
