"""One batch's loss and its gradient, worked out by hand."""

import numpy as np
import torch
from torch import Tensor

from relatrix_models.blocks.batches import Batch
from relatrix_models.blocks.settings import Settings


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """(q, i, j, blocks) by (q, j, k, blocks). For small blocks this beats a batched matrix product."""
    product = left[:, :, :1] * right[:, None, 0]
    for inner in range(1, left.shape[2]):
        product.addcmul_(left[:, :, inner, None], right[:, None, inner])
    return product


def gradients(
    table: Tensor, links: Tensor, batch: Batch, s: Settings, rng: np.random.Generator, noise: Tensor
) -> tuple[float, Tensor, Tensor]:
    t = torch.from_numpy
    n = len(batch.anchors)
    anchors, link_ids, rows, answers = t(batch.anchors), t(batch.links), t(batch.rows), t(batch.answers)
    unit = t(batch.weights)
    weights = unit * t(batch.counts)
    flat = table.flatten(1)
    a, r = table.index_select(0, anchors), links.index_select(0, link_ids)

    def mask(p):
        o = int(rng.integers(len(noise) - a.numel()))
        return noise[o : o + a.numel()].view_as(a).gt(p).float().mul_(1 / (1 - p))

    a0 = a
    if s.anchor_dropout:
        ma = mask(s.anchor_dropout)
        a = a * ma
    q = multiply(r, a)
    qd = q
    if s.dropout:
        m = mask(s.dropout)
        qd = q * m
    qf = qd.flatten(1)
    logits = qf @ flat.T
    if s.score == "distance":
        logits.mul_(2).sub_(flat.square().sum(1))
    if batch.corrections is not None:
        c = t(batch.corrections)
        logits += c
        if s.own:
            logits[rows, answers] -= c[answers]
        logits[torch.arange(n), anchors] -= c[anchors]
    if batch.known is not None:
        own = logits[rows, answers]
        logits[t(batch.known[0]), t(batch.known[1])] = -1e4
        z = logits.logsumexp(1)
        miss = torch.sigmoid(z[rows] - own) * unit[rows]
        loss = float(miss.mean())
        g = torch.softmax(logits, 1, out=logits)
        g *= torch.zeros(n).index_add_(0, rows, miss)[:, None]
        g[rows, answers] -= miss
    else:
        g = torch.softmax(logits, 1, out=logits)
        loss = float(-g[rows, answers].clamp_min(1e-30).log().mean())
        g *= weights[:, None]
        g[rows, answers] -= unit[rows]
    dq, dt = (g @ flat).view_as(q), (g.T @ qf).view_as(table)
    if s.score == "distance":
        dq *= 2
        dt.addcmul_(table, g.sum(0).view(-1, 1, 1, 1), value=-1).mul_(2)
    if s.dropout:
        dq *= m
    uses = torch.zeros(len(table)).index_add_(0, anchors, weights).index_add_(0, answers, unit[rows]).view(-1, 1, 1, 1)
    if s.regularization:
        dq.addcmul_(q, weights.view(-1, 1, 1, 1), value=2 * s.regularization * s.query)
        dt.addcmul_(table, uses, value=s.regularization)
    da = multiply(r.transpose(1, 2), dq)
    if s.anchor_dropout:
        da *= ma
    dl = torch.zeros_like(links).index_add_(0, link_ids, multiply(dq, a.transpose(1, 2)))
    if s.n3:
        link_uses = torch.zeros(len(links)).index_add_(0, link_ids, weights).view(-1, 1, 1, 1)
        for x, dx, u in ((table, dt, uses), (links, dl, link_uses)):
            dx.addcmul_(x, x.square().sum((1, 2), keepdim=True).sqrt_().mul_(u), value=3 * s.n3)
    if s.relation_prediction:
        one = t(batch.answers[batch.counts.cumsum() - 1 - rng.integers(batch.counts)])
        c = table.index_select(0, one)
        pair = multiply(c, a0.transpose(1, 2)).flatten(1)
        h = torch.softmax(pair @ links.flatten(1).T, 1)
        h[torch.arange(n), link_ids] -= 1
        h *= (weights * s.relation_prediction)[:, None]
        dl.flatten(1).addmm_(h.T, pair)
        dp = (h @ links.flatten(1)).view_as(a)
        dt.index_add_(0, one, multiply(dp, a0))
        da += multiply(dp.transpose(1, 2), c)
    dt.index_add_(0, anchors, da)
    return loss, dt, dl
