"""Small models, batches and datasets for the tests."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from recbole.data.interaction import Interaction

import recbole_repeat
from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.training.plan import Plan, model_class

# The tensors are tiny: a second thread gains nothing, and crawls on a busy machine.
torch.set_num_threads(1)

ITEMS = 12
AWKWARD_SESSIONS = [
    [5],
    [3, 3, 3, 3, 3, 3, 3, 3],
    [1, 2],
    [1, 2, 3, 1, 2],  # the edge 1 -> 2 occurs twice
    [4, 4, 7, 4, 9],  # a self-loop
    [1, 2, 3, 4, 5, 6, 7, 8, 2],  # a repeat from before the pattern's window
]


def random_sessions(count, seed=0, items=ITEMS, longest=10):
    draw = random.Random(seed)
    lengths = [draw.randint(1, longest) for _ in range(count)]
    return [draw.choices(range(1, items + 1), k=length) for length in lengths]


def make_config(model, **settings):
    plan = Plan.resolve(model, "any", {"use_gpu": False, **settings})
    return IsolatedConfig(model_class(model), plan.settings)


def make_model(name, items=ITEMS, sessions=(), **settings):
    """An untrained model, with weights large enough for every part of it to matter.

    Its counts and graphs come from `sessions`.
    """
    config = make_config(name, **{"embedding_size": 8, "init_std": 0.5, **settings})
    torch.manual_seed(0)
    width = config["MAX_ITEM_LIST_LENGTH"]
    examples = make_examples(sessions, items) if sessions else Examples.none(items + 1, width)
    return config.model_class(config, replace(examples, width=width)).eval()


def stir_blender(model):
    """Give a RepeatBlend corrections that matter."""
    torch.nn.init.normal_(model.blender.layers[-1].weight)
    model.blender.is_fitted.fill_(True)
    return model


def make_examples(sessions, items=ITEMS):
    """Every prefix of every session, with its next click."""
    rows = [(n, s[:end], s[end]) for n, s in enumerate(sessions) for end in range(1, len(s))]
    numbers, prefixes, targets = map(list, zip(*rows, strict=True))
    batch = make_batch(prefixes, targets)
    return Examples.from_padded(*(batch[name] for name in batch), items + 1, torch.tensor(numbers))


def make_batch(sessions, targets=None, width=None):
    width = width or max(map(len, sessions))
    return Interaction(
        {
            "item_id_list": torch.tensor([s + [0] * (width - len(s)) for s in sessions]),
            "item_length": torch.tensor([len(session) for session in sessions]),
            "item_id": torch.tensor(targets or [1] * len(sessions)),
        }
    )


def write_dataset(name, **splits):
    """Atomic files under `dataset/`, from lists of sessions of ids."""
    folder = Path("dataset", name)
    folder.mkdir(parents=True)
    for split, sessions in splits.items():
        lines = ["session_id:token\titem_id_list:token_seq\titem_id:token"]
        for number, session in enumerate(sessions):
            ids = [str(item) for item in session]
            lines += [f"{split}{number}\t{' '.join(ids[:n])}\t{ids[n]}" for n in range(1, len(ids))]
        (folder / f"{name}.{split}.inter").write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_small_dataset(name="small", items=ITEMS, test_seed=2):
    counts_and_seeds = {"train": (60, 0), "valid": (10, 1), "test": (10, test_seed)}
    splits = {split: random_sessions(*how, items) for split, how in counts_and_seeds.items()}
    write_dataset(name, **splits)


def routes(count, seed):
    """Sessions that mostly follow a fixed route, which counts show long before embeddings do."""
    draw = random.Random(seed)

    def route():
        session = [draw.randrange(40)]
        for _ in range(5):
            session.append(
                (session[-1] * 7 + 1) % 40 if draw.random() < 0.8 else draw.randrange(40)
            )
        return session

    return [route() for _ in range(count)]


def write_routes(name="routes", **splits):
    usual = {"train": routes(600, 0), "valid": routes(70, 1), "test": routes(30, 2)}
    write_dataset(name, **usual | splits)


def small_settings(name):
    own = {"NextItNet": {"block_num": 1}, "BPR": {"passes": 50}, "RepeatBlend": {"candidates": 7}}
    return {"MAX_ITEM_LIST_LENGTH": 12} | own.get(name, {})


def quick_run(model="RNMSR", dataset="small", **settings):
    quick = {"epochs": 2, "embedding_size": 16, "show_progress": False, "use_gpu": False}
    return recbole_repeat.run(model, dataset, **quick | settings)
