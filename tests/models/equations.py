"""Both papers' equations for one session at a time, written as plainly as they are printed."""

from collections import Counter
from itertools import pairwise

import torch
from torch import cat, sigmoid, softmax, stack, tanh


def item_vectors(model):
    table = model.head.item_embedding.weight
    return table / table.norm(dim=1, keepdim=True) if is_cosine(model) else table


def is_cosine(model):
    return model.head.settings.score == "cosine"


def catalogue_softmax(model, s, hidden=()):
    if is_cosine(model):
        s = model.head.settings.cosine_scale * s / s.norm()
    logits = item_vectors(model) @ s
    is_hidden = torch.tensor([item == 0 or item in hidden for item in range(len(logits))])
    return softmax(logits.masked_fill(is_hidden, -torch.inf), 0)


def smoothed_loss(model, probabilities, target, hidden=()):
    others = [item for item in range(1, len(probabilities)) if item not in hidden]
    share = model.head.settings.label_smoothing
    return -(1 - share) * probabilities[target].log() - share * probabilities[others].log().mean()


def mean(vectors, like):
    return stack(vectors).mean(0) if vectors else torch.zeros_like(like)


def weighted_sum(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def pattern_of(session):
    window = session[-6:]
    return [len(set(window[: window.index(item) + 1])) for item in window]  # eq. 1, 2


def rnmsr(model, session, target):
    """Every item's probability, and the loss."""
    variant, n = model.head.settings.variant, len(session)
    h = [item_vectors(model)[item] for item in session]  # eq. 4

    def is_edge(i, j):  # eq. 5
        if variant == "no-SSG":
            return abs(i - j) == 1
        return h[i] @ h[j] / (h[i].norm() * h[j].norm()) > model.head.settings.similarity_threshold

    def represent(i):  # eq. 6, 7
        layer = model.representation
        left = [h[j] for j in range(i) if is_edge(i, j)]
        right = [h[j] for j in range(i + 1, n) if is_edge(i, j)]
        h_N = tanh(layer.W_s(h[i]) + layer.W_N(cat([mean(left, h[i]), mean(right, h[i])])))
        return h_N + mean([*left, *right, h[i]], h[i]) + h[i]

    g = h if variant == "no-GNN" else [represent(i) for i in range(n)]
    pattern = int("".join(map(str, pattern_of(session))))
    u = model.pattern_embedding.weight[model.patterns.tolist().index(pattern)]  # eq. 8
    p = [model.P[n - 1 - i] for i in range(n)]

    r = model.repeat
    W_m, b_m, inputs = r.W_m_position.weight, r.W_m_position.bias, p
    if variant not in ("no-RBP-r", "no-RBP"):
        W_m, inputs = cat([W_m, r.W_m_pattern.weight], 1), [cat([p_i, u]) for p_i in p]
    m = [tanh(W_m @ x + b_m) for x in inputs]  # eq. 9
    by_click = softmax(cat([r.q_r(tanh(r.W_r(g[i]) + r.U_r(m[i]))) for i in range(n)]), 0)
    one_hot = torch.eye(model.n_items, dtype=u.dtype)
    repeat = weighted_sum(by_click, one_hot[session])  # eq. 10, 11

    e = model.explore
    alpha = softmax(cat([e.q_e(tanh(e.W_e(g[i]) + e.U_e(p[i]))) for i in range(n)]), 0)  # eq. 12
    s_e = weighted_sum(alpha, g)
    explore = catalogue_softmax(model, tanh(e.W_s(s_e)) + s_e, hidden=session)  # eq. 13, 14

    d = model.discriminate
    s_d = weighted_sum(softmax(cat([d.q_d(tanh(d.W_d(g_i))) for g_i in g]), 0), h)  # eq. 15
    z = s_d if variant in ("no-RBP-d", "no-RBP") else cat([u, s_d])
    P_r, P_e = softmax(d.W_p(torch.relu(d.M(z))), 0)  # eq. 16, 17

    probabilities = P_r * repeat + P_e * explore  # eq. 18
    if target in session:
        return probabilities, -probabilities[target].log()  # eq. 19
    return probabilities, -P_e.log() + smoothed_loss(model, explore, target, hidden=session)


def gru_states(gru, inputs, updates=None):
    h, states = torch.zeros_like(inputs[0]), []
    for i, x in enumerate(inputs):
        by_x, by_h = gru.from_input(x).split(len(h)), gru.from_state(h).split(len(h))
        candidate = tanh(by_x[0] + sigmoid(by_x[1] + by_h[1]) * by_h[0])
        update = sigmoid(by_x[2] + by_h[2]) if updates is None else updates[i]
        h = update * candidate + (1 - update) * h
        states.append(h)
    return states


def pen4rec_nodes(model, session, hops):
    """Section 4.1, and eq. 1 and 2. Returns each item's vector."""
    nodes, layer = sorted(set(session)), model.embedding_layer
    V = item_vectors(model)[nodes]
    counts = torch.zeros(len(nodes), len(nodes), dtype=V.dtype)
    for (start, end), count in Counter(pairwise(session)).items():
        counts[nodes.index(start), nodes.index(end)] = count
    A_out, A_in = (c / c.sum(1, keepdim=True).clamp(min=1) for c in (counts, counts.T))
    W_out, W_in = layer.W_a.weight.chunk(2)
    (W_z, W_r, W_o), (U_z, U_r) = layer.W_zro.weight.chunk(3), layer.U_zr.weight.chunk(2)

    vectors = {}
    for i, v in enumerate(V):
        a_c = [
            cat([W_out @ (A_out.matrix_power(c)[i] @ V), W_in @ (A_in.matrix_power(c)[i] @ V)])
            + layer.b_a
            for c in range(1, hops + 1)
        ]
        a = a_c[0]
        if hops > 1:
            a = weighted_sum(softmax(stack([layer.W_alpha.weight.T @ a @ v for a in a_c]), 0), a_c)
        z, r = sigmoid(W_z @ a + U_z @ v), sigmoid(W_r @ a + U_r @ v)
        vectors[nodes[i]] = (1 - z) * v + z * tanh(W_o @ a + layer.U_o(r * v))
    return vectors


def pen4rec_session_vector(model, session):
    settings = model.head.settings
    variant, k = settings.variant, settings.k
    vectors = pen4rec_nodes(model, session, 1 if variant == "GNN-Last" else k)
    v = [vectors[item] for item in session]
    if variant in ("GNN-Last", "AGNN-Last"):
        return v[-1]

    first = model.first_stage
    q_0 = cat(([torch.zeros_like(v[0])] * k + v)[-k:])
    retrieved = v if settings.retrieval == "session" else v[-k:]
    p_0 = sum(sigmoid(first.W_1(q_0) + first.W_2(v_i)) * v_i for v_i in retrieved)  # eq. 3
    q_1 = first.W_q(cat([p_0, q_0]))  # eq. 4
    if variant == "Non":
        return q_1

    second, m = model.second_stage, v
    if variant in ("full", "ATT-GRU"):
        ahead = gru_states(second.reader.forwards, v)  # eq. 5
        behind = gru_states(second.reader.backwards, v[::-1])[::-1]
        m = [tanh(second.reader.W_m(cat([ahead[i], behind[i]]))) + v[i] for i in range(len(v))]
    gamma = softmax(stack([q_1 @ m_i for m_i in m]), 0)  # eq. 7
    if variant == "ATT":
        p_1 = weighted_sum(gamma, v)
    elif variant == "GRU":
        p_1 = gru_states(second.fusion, v)[-1]
    elif variant == "ATT-GRU":
        p_1 = gru_states(second.fusion, gamma[:, None] * stack(m))[-1]
    else:
        p_1 = gru_states(second.fusion, m, updates=gamma)[-1]  # eq. 8
    return second.W_s(cat([p_1, q_1]))  # eq. 9


def pen4rec(model, session, target):
    probabilities = catalogue_softmax(model, pen4rec_session_vector(model, session))  # eq. 10
    return probabilities, smoothed_loss(model, probabilities, target)  # eq. 11
