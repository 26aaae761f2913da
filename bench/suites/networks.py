"""Structure search and scores against PyBNesian, pgmpy and causal-learn."""

import os
import subprocess
import sys
import time
from functools import partial

import networkx
import numpy as np
import pandas as pd
import pybnesian
from causallearn.search.ScoreBased.ExactSearch import bic_exact_search

import evidens as ev

from .. import sweep
from ..harness import Row, best_time, race
from ..network_data import discrete_network, gaussian_network, separate_blocks

ROWS = 5000
NETWORKS = {"gaussian": gaussian_network, "discrete": discrete_network}
PEAK_MEMORY = """
import evidens as ev
from bench.network_data import {kind}_network as draw
assert ev.networks.search(draw(20, 5000, 0)[0], method="exact", max_parents=4).is_optimal
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def draw(kind, nodes, rows=ROWS):
    """A data frame in the form that the peers read fastest, and its true graph."""
    if kind == "gaussian":
        table, parents = gaussian_network(nodes, rows, 0)
        return pd.DataFrame(table), parents
    table, parents = discrete_network(nodes, rows, 0)
    columns = {name: pd.Categorical.from_codes(codes, list("abc")) for name, codes in table.items()}
    return pd.DataFrame(columns), parents


def pybnesian_parts(kind):
    if kind == "gaussian":
        return pybnesian.BGe, pybnesian.GaussianNetwork
    return pybnesian.BDe, pybnesian.DiscreteBN


def pybnesian_search(kind, frame):
    score, network = pybnesian_parts(kind)
    climber = pybnesian.GreedyHillClimbing()
    found = climber.estimate(pybnesian.ArcOperatorSet(), score(frame), network(list(frame)))
    return {name: found.parents(name) for name in frame}


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def greedy_rows(kind, nodes, rows=ROWS):
    frame, truth = draw(kind, nodes, rows)
    ours = partial(ev.networks.search, frame, method="greedy", rng=0)
    theirs = partial(pybnesian_search, kind, frame)
    their_score = ev.networks.score(frame, theirs())
    gain = ours().log_score - their_score
    assert gain > -1e-6
    work = f"{kind}, {nodes} nodes, {rows:,} rows"
    row = race(f"Greedy search, {work}", ours, {"PyBNesian": theirs}, note=f"score {gain:+.0f}")
    yield row
    if nodes < 20 or rows != ROWS:
        return
    found, seconds = timed(partial(ev.networks.search, frame, rng=0))
    over_truth = found.log_score - ev.networks.score(frame, truth)
    assert over_truth > -1e-6
    note = f"score {found.log_score - their_score:+.0f}; {over_truth:+.0f} on the true graph"
    note += "; proved optimal" * found.is_optimal
    yield Row(f"Default search, {work}", seconds, "PyBNesian", row.theirs, target=None, note=note)


def pgmpy_row(kind, nodes):
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BDeu

    frame, _ = draw(kind, nodes)
    score = "bic-g" if kind == "gaussian" else BDeu(frame, equivalent_sample_size=1)
    climber = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False)
    found, seconds = timed(lambda: climber.fit(frame).causal_graph_)
    ours = partial(ev.networks.search, frame, method="greedy", rng=0)
    gain = ours().log_score - ev.networks.score(frame, {n: found.predecessors(n) for n in frame})
    assert gain > -1e-6
    note = f"score {gain:+.0f}" + "; pgmpy has no BGe, so it climbs BIC" * (kind == "gaussian")
    return Row(
        f"Greedy search, {kind}, {nodes} nodes", best_time(ours), "pgmpy", seconds, note=note
    )


def exact_row():
    frame, _ = draw("gaussian", 12)
    data, names = frame.to_numpy() - frame.to_numpy().mean(axis=0), frame.columns
    (edges, _), seconds = timed(lambda: bic_exact_search(data, max_parents=4))
    ours = partial(ev.networks.search, frame, method="exact", max_parents=4)
    theirs = {name: names[np.flatnonzero(edges[:, i])] for i, name in enumerate(names)}
    gain = ours().log_score - ev.networks.score(frame, theirs)
    assert gain > -1e-6
    work, note = "Exact search, 12 nodes, 4 parents", f"A* on BIC; score {gain:+.0f}"
    return Row(work, best_time(ours), "causal-learn", seconds, target=100, note=note)


def memory_row(kind):
    script = PEAK_MEMORY.format(kind=kind)
    output, seconds = timed(lambda: subprocess.check_output([sys.executable, "-c", script]))
    work = f"Peak memory of exact search, {kind}, 20 nodes, 4 parents"
    note = f"the whole process, which took {seconds:.1f} s"
    return Row(work, int(output) / 1000, "limit", 1000, "MB", target=1, note=note)


def score_rows(kind, rows):
    frame, parents = draw(kind, 20, rows)
    score, network = pybnesian_parts(kind)
    graph = network(list(frame), [(p, child) for child in parents for p in parents[child]])

    def by_node():
        return list(map(partial(score(frame).local_score, graph), frame))

    for name, theirs in (("score", lambda: score(frame).score(graph)), ("node_scores", by_node)):
        ours = partial(getattr(ev.networks, name), frame, parents)
        found = ours() if name == "score" else list(ours().values())
        np.testing.assert_allclose(found, theirs(), rtol=1e-10)
        work = f"`{name}`, {kind}, 20 nodes, {rows:,} rows"
        yield race(work, ours, {"PyBNesian": theirs}, budget=0.05)


def conversion_rows(nodes):
    """Each side starts from the result of a search here."""
    found = ev.networks.search(draw("gaussian", nodes, 500)[0], method="greedy", rng=0)

    def pdag():
        graph = pybnesian.Dag(list(found.parents), found.edges).to_pdag()
        return graph.arcs(), graph.edges()

    assert set(found.cpdag().directed) == set(pdag()[0])
    yield race(f"`cpdag`, {nodes} nodes", found.cpdag, {"PyBNesian": pdag}, budget=0.02)

    def digraph():
        graph = networkx.DiGraph()
        graph.update(found.edges, found.parents)
        return graph

    assert found.to_networkx().edges == digraph().edges
    work, peer = f"`to_networkx`, {nodes} nodes", {"NetworkX": digraph}
    yield race(work, found.to_networkx, peer, target=1 / 1.2, note="a front door", budget=0.02)


def sampled_edges_row(kind, rows):
    """Sixty columns whose exact edge probabilities are known."""
    table, apart, exact = separate_blocks(NETWORKS[kind], 12, rows, range(5))
    found, seconds = timed(partial(ev.networks.edge_probabilities, table, forbidden=apart, rng=0))
    assert found.converged
    work = f"Sampled edge probabilities, {kind}, 60 nodes: largest error"
    error = float(np.abs(found.matrix - exact).max())
    return Row(work, error, "4 standard errors", 0.08, "", target=1, note=f"took {seconds:.1f} s")


def sweeps(kind):
    frame, parents = draw(kind, 20, 300_000)

    def greedy(table):
        return ev.networks.search(table, method="greedy", rng=0).log_score

    def score(table):
        return ev.networks.score(table, parents)

    def on_rows(call, count):
        return partial(call, frame[:count])

    calls = {f"Greedy search, {kind}": greedy, f"One score, {kind}": score}
    yield sweep.worst(
        sweep.growth(name, partial(on_rows, call), range(2, 6)) for name, call in calls.items()
    )
    yield sweep.memory_growth(f"One score, {kind}", partial(on_rows, score), 5)
    yield sweep.two_threads(f"Greedy search, {kind}, 300,000 rows", on_rows(greedy, None))
    small = frame.iloc[:1000, :16]
    yield sweep.two_threads(
        f"Exact edge probabilities, {kind}, 16 nodes",
        lambda: ev.networks.edge_probabilities(small).matrix,
    )


def rows():
    for kind in NETWORKS:
        for nodes in (7, 20, 100):
            yield from greedy_rows(kind, nodes)
        yield from greedy_rows(kind, 20, 300_000)
        yield sweep.worst(row for n in (100, ROWS, 500_000) for row in score_rows(kind, n))
        if os.path.exists("/proc/self/status"):
            yield memory_row(kind)
        yield sampled_edges_row(kind, 1000)
        yield from sweeps(kind)
    yield from map(sweep.worst, zip(*map(conversion_rows, (10, 100)), strict=True))
    yield exact_row()
    yield pgmpy_row("gaussian", 12)  # it takes four times as long at 20
    yield pgmpy_row("discrete", 20)
