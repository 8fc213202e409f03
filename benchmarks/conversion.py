"""Time `convert yoochoose --fraction=4` against `pandas.read_csv`, on a generated log.

The log is synthetic, in the form and size of Yoochoose's: 9 million sessions, 33 million rows.
A log of a tenth of that size shows how the time grows.

    python benchmarks/conversion.py [--folder=DIR] [--sessions=N]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from processes import run_python

# Sessions of 3.67 clicks on average, over 183 days, on 52,739 items of which a few are popular.
# A quarter of the clicks go back to the session's first item.
GENERATE = """
CREATE MACRO uniform(a, b) AS (hash(hash(a), b) % 1000000 + 0.5) / 1000000;
COPY (
    SELECT session,
        strftime(TIMESTAMP '2014-04-01' + to_milliseconds((
            (session / $sessions * 176 + 7 * uniform(session, -1)) * 86400e3
            + (click + uniform(session, 1000 + click)) * 60e3)::BIGINT), '%Y-%m-%dT%H:%M:%S.%gZ'),
        214500000 + floor(52739 * uniform(session,
            if(uniform(session, 2000 + click) < 0.25, 0, click)) ** 4)::INTEGER,
        0
    FROM (SELECT range AS session, unnest(range(ceil(-3.14 * ln(uniform(range, -2)))::INTEGER))
        AS click FROM range($sessions))
) TO $path (FORMAT csv, HEADER false)"""

READ = """
import sys, time, pandas
start = time.perf_counter()
rows = len(pandas.read_csv(sys.argv[1], header=None))
print(rows, time.perf_counter() - start)"""


def generated_log(folder: Path, sessions: int) -> Path:
    path = folder / f"clicks-{sessions}.dat"
    if not path.exists():
        draft = path.with_suffix(".partial")
        with duckdb.connect(config={"memory_limit": "500MB"}) as db:
            db.execute("SET enable_progress_bar = false")
            db.execute(GENERATE, {"sessions": sessions, "path": str(draft)})
        draft.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated logs here, for next time")
    parser.add_argument("--sessions", type=int, default=9_000_000)
    arguments = parser.parse_args()

    print("      rows  read_csv s  convert s  ratio  convert GB")
    with TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for sessions in (arguments.sessions // 10, arguments.sessions):
            log = str(generated_log(folder, sessions))
            rows, reading = map(float, run_python("-c", READ, log).output.split())
            options = ["--fraction=4", "--name=generated", f"--data_path={scratch}"]
            ours = run_python("-m", "recbole_repeat", "convert", "yoochoose", log, *options)
            print(
                f"{rows:10,.0f}  {reading:10.1f}  {ours.seconds:9.1f}  "
                f"{ours.seconds / reading:5.1f}  {ours.peak_gb:10.2f}",
                flush=True,
            )
    print(f"\n{ours.output}")


if __name__ == "__main__":
    main()
