"""Synthetic sessions that a model can learn in seconds."""

from random import Random

from dataset_atomic.converting import Source
from dataset_atomic.sessions import Conversion, Session, latest_tenth, with_validation

ITEMS, SESSIONS, SEED = 300, 5000, 0
SUCCESSOR_WEIGHTS = (8, 4, 2, 1)
ENDS, GOES_BACK, WANDERS = 0.25, 0.3, 0.1  # chances at each click


def demo() -> Source:
    settings = (ITEMS, SESSIONS, SEED, SUCCESSOR_WEIGHTS, ENDS, GOES_BACK, WANDERS)
    return Source("Synthetic sessions for the demo", lambda _: _generate(), settings=settings)


def _generate() -> Conversion:
    """Shoppers follow each item's few successors, go back two clicks, or wander at random."""
    random = Random(SEED)
    items = [str(number) for number in range(1, ITEMS + 1)]
    successors = {item: random.sample(items, len(SUCCESSOR_WEIGHTS)) for item in items}

    def next_click(clicks: list[str]) -> str:
        if len(clicks) > 1 and random.random() < GOES_BACK:
            return clicks[-2]
        if random.random() < WANDERS:
            return random.choice(items)
        return random.choices(successors[clicks[-1]], SUCCESSOR_WEIGHTS)[0]

    sessions = []
    for number in range(1, SESSIONS + 1):
        clicks = [random.choice(items)]
        while len(clicks) < 2 or random.random() > ENDS:
            clicks.append(next_click(clicks))
        sessions.append(Session(str(number), clicks))

    cut = SESSIONS - latest_tenth(SESSIONS)
    rows = sum(len(session.items) for session in sessions)
    return Conversion(with_validation(sessions[:cut], sessions[cut:]), rows)
