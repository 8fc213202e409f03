from benchmarks import publish


def test_the_published_tables_are_those_of_the_recorded_runs():
    pages = {path: text for path, text in publish.pages() if path.suffix == ".md"}
    assert len(pages) == 2
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "run benchmarks/publish.py"


def test_new_rows_replace_their_own_and_leave_the_others(tmp_path):
    path = tmp_path / "intervals.csv"
    path.write_text("name,mean\nkept,-0.5\nrerun,0.1\n")
    publish.merge(path, [{"name": "rerun", "mean": -0.2}, {"name": "new", "mean": 0.3}], ("name",))
    assert path.read_text() == "name,mean\nkept,-0.5\nnew,0.3\nrerun,-0.2\n"
