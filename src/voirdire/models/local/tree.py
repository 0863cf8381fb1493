"""Packs token sequences into one prefix tree, so that what they share is computed once."""

from collections.abc import Sequence


class Tree:
    """Nodes stand in depth-first order. The first `known` of them were computed by an earlier pass.

    Each sequence shares what it can with the one before, so sorted order shares the most.
    """

    def __init__(self, earlier: Sequence[int], first: Sequence[int]) -> None:
        self.known = common_length(earlier, first)
        self.tokens = list(earlier[: self.known])
        self.positions = list(range(self.known))
        self.parents = list(range(-1, self.known - 1))
        self.last = self.tokens.copy()
        """The tokens of the latest sequence."""
        self.path = self.positions.copy()
        """The nodes of the latest sequence."""

    def __len__(self) -> int:
        """The number of nodes to compute."""
        return len(self.tokens) - self.known

    def add(self, tokens: list[int], predict_from: int) -> list[int]:
        """Return the sequence's nodes. Those from position `predict_from` on are not among the known."""
        shared = common_length(self.last, tokens)
        if predict_from < shared and self.path[predict_from] < self.known:
            shared = predict_from
        path = self.path[:shared]
        for position in range(shared, len(tokens)):
            self.parents.append(path[-1] if path else -1)
            path.append(len(self.tokens))
            self.tokens.append(tokens[position])
            self.positions.append(position)
        self.last, self.path = tokens, path
        return path

    def ancestors(self, node: int) -> list[int]:
        found = []
        while (node := self.parents[node]) >= 0:
            found.append(node)
        return found[::-1]

    def runs(self, size: int) -> list[range]:
        """The nodes to compute, in runs of at most `size` that end where a branch ends, if one is near."""
        runs, start = [], self.known
        for node in range(self.known + 1, len(self.tokens)):
            if node - start >= (size if self.parents[node] == node - 1 else size // 4):
                runs.append(range(start, node))
                start = node
        return [*runs, range(start, len(self.tokens))]

    def ends(self) -> list[int]:
        """Node `q` may attend to node `k` exactly when `k <= q < ends[k]`."""
        ends = list(range(1, len(self.tokens) + 1))
        for node in reversed(range(len(ends))):
            if (parent := self.parents[node]) >= 0:
                ends[parent] = max(ends[parent], ends[node])
        return ends


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
