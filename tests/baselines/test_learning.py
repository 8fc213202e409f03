"""BPR, FPMC, CSRM and GCE-GNN, against their equations written for one session at a time."""

from collections import Counter
from itertools import pairwise

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from recbole_repeat.models.baselines.gce_gnn import GlobalLayer, Links
from tests.support import AWKWARD_SESSIONS, ITEMS, make_batch, make_model, random_sessions

SESSIONS = AWKWARD_SESSIONS + random_sessions(10) + [[ITEMS, 1]]
TRAINING = [s for s in random_sessions(12, 1, ITEMS - 1, longest=6) if len(s) > 1]


@torch.no_grad()
def assert_encodes_as(model, equations):
    e = model.double().head.item_embedding.weight
    logits = torch.stack([equations(model, e, session) for session in SESSIONS]) @ e[1:].T
    assert_close(model.full_sort_predict(make_batch(SESSIONS))[:, 1:], logits.log_softmax(1))


def test_bpr_takes_a_new_session_as_the_mean_of_its_items():
    model = make_model("BPR", sessions=TRAINING)
    v = model.factors
    assert_close(model.full_sort_predict(make_batch([[1, 2, 1]]))[0], v @ (2 * v[1] + v[2]) / 3)


def test_bpr_says_when_it_diverges():
    with pytest.raises(FloatingPointError, match="lower step_size"):
        make_model("BPR", sessions=TRAINING, step_size=1e30)


def test_fpmc_reads_the_latest_click_alone():
    model = make_model("FPMC", recipe="paper")
    assert_encodes_as(model, lambda model, _, session: model.outgoing.weight[session[-1]])


def plain_csrm(model, e, session):
    clicks, inner = model.pack(make_batch([session])), model.inner
    g, h = inner.global_gru(e[session], clicks)[-1], inner.local_gru(e[session], clicks)
    local = inner.v(torch.sigmoid(inner.A_1(h) + inner.A_2(h[-1:])))[:, 0].softmax(0) @ h
    cosines, nearest = F.cosine_similarity(model.outer.entries, local[None]).topk(3)
    o = cosines.softmax(0) @ model.outer.entries[nearest]
    local, g, o = ((x - x.mean()) / (x.var(correction=0) + 1e-10).sqrt() for x in (local, g, o))
    f = torch.sigmoid(model.gate.weight[0] @ torch.cat([local, g, o]))
    return model.B.weight @ (f * torch.cat([local, g]) + (1 - f) * torch.cat([o, o]))


def test_csrm_follows_its_equations():
    model = make_model("CSRM", recipe="paper", neighbours=3)
    model.train().calculate_loss(make_batch(TRAINING))
    assert_encodes_as(model.eval(), plain_csrm)


def test_csrm_remembers_the_latest_training_sessions_and_no_others():
    outer, vectors = make_model("CSRM", memory_size=5).outer, torch.randn(9, 8)
    assert torch.equal(outer.train()(vectors[:3]), vectors[:3])  # it reads before it writes
    outer(vectors[3:7])
    outer.eval()(vectors[7:])
    assert torch.equal(outer.entries, vectors[2:7])


def heaviest_neighbours(item, count):
    pairs = [(s[n], j) for s in TRAINING for n in range(len(s)) for j in s[n + 1 : n + 4]]
    weights = Counter(j for i, j in pairs + [(j, i) for i, j in pairs] if i == item)
    return sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[:count]


def plain_gce_gnn(model, e, session):
    s, links = e[session].mean(0), set(pairwise(session))

    def global_vector(i, hops):
        if not hops:
            return e[i]
        layer, n = model.hops[hops - 1], torch.zeros_like(s)
        if neighbours := heaviest_neighbours(i, model.neighbours):
            h = torch.stack([global_vector(j, hops - 1) for j, _ in neighbours])
            w = h.new_tensor([[weight] for _, weight in neighbours])
            W_1 = torch.column_stack([layer.W_1.weight, layer.W_1_weight])
            n = layer.q_1(F.leaky_relu(torch.cat([s * h, w], 1) @ W_1.T, 0.2))[:, 0].softmax(0) @ h
        return (layer.W_2.weight @ torch.cat([global_vector(i, hops - 1), n])).relu()

    def local_vector(i):
        kinds = {j: ((i, j) in links) + 2 * ((j, i) in links) for j in session}
        kinds = {j: kind for j, kind in kinds.items() if kind} | {i: 0}
        scores = [model.local.a.weight[kind] @ (e[i] * e[j]) for j, kind in kinds.items()]
        return F.leaky_relu(torch.stack(scores), 0.2).softmax(0) @ e[list(kinds)]

    x = torch.stack([local_vector(i) + global_vector(i, len(model.hops)) for i in session[::-1]])
    out = model.readout
    z = torch.tanh(out.W_3(torch.cat([out.P.weight[: len(x)], x], 1)))
    return out.q_2(torch.sigmoid(out.W_4(z) + out.W_5(x.mean(0, keepdim=True))))[:, 0] @ x


@pytest.mark.parametrize(("hops", "neighbours"), [(1, 12), (2, 3)])
def test_gce_gnn_follows_its_equations(hops, neighbours):
    settings = {"recipe": "paper", "hops": hops, "neighbours": neighbours}
    assert_encodes_as(make_model("GCEGNN", sessions=TRAINING, **settings), plain_gce_gnn)


def test_gce_gnn_has_the_gradients_of_its_equations():
    model = make_model("GCEGNN", sessions=TRAINING, recipe="paper", hops=2, neighbours=3).double()
    e, weights = model.head.item_embedding.weight, list(model.parameters())
    plain = torch.stack([plain_gce_gnn(model, e, session) for session in AWKWARD_SESSIONS])
    fast = model.encode(model.pack(make_batch(AWKWARD_SESSIONS)))
    assert_close(*(torch.autograd.grad(each.square().sum(), weights) for each in (fast, plain)))


def test_gcegnn_still_hears_the_session_beside_large_counts_in_mixed_precision():
    torch.manual_seed(0)
    layer, vectors, sessions = GlobalLayer(16, 0), torch.randn(4, 16), torch.randn(2, 16)
    torch.nn.init.normal_(layer.W_1_weight)
    links = Links(torch.arange(4).expand(2, 4), torch.full((2, 4), 3000.0), torch.arange(2))
    exact = layer.neighbour_mean(vectors, sessions, links)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(layer.neighbour_mean(vectors, sessions, links), exact, atol=0.01, rtol=0)
