"""Reading a table of events as people save it: its text, its columns and its times."""
