"""Joins a running Ray cluster, and says where replicas fit. It never starts a cluster."""

import logging
import socket
from math import ceil
from typing import NamedTuple
from urllib.parse import urlsplit

import ray

from voirdire.models.protocol import Misconfigured

REACH_S = 5
MOST_CORES = 16
"""Of one replica. More threads than this mostly wait for each other."""


class Place(NamedTuple):
    node: str
    host: str
    cores: int
    """0 for a replica on a GPU."""


def unreachable(address: str, reason: object) -> Misconfigured:
    return Misconfigured(
        f"--ray: cannot join a Ray cluster at {address} ({reason}). Give the HOST:PORT that "
        "`ray start --head` printed, on a machine that has joined the cluster."
    )


def connect(address: str) -> bool:
    """Return whether the connection is new, and so ours to end."""
    if ray.is_initialized():
        joined = ray.get_runtime_context().gcs_address
        if address not in ("auto", joined):
            raise Misconfigured(f"This process is already on the Ray cluster at {joined}. Pass ray='auto'.")
        return False
    if address != "auto":
        _knock(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise unreachable(address, " ".join(str(error).split()).rstrip(".")) from None
    # Ray announces a dead node on stdout, which would spoil `--json`, and has no public switch for that.
    ray._private.worker._worker_logs_enabled = False
    return True


def disconnect() -> None:
    ray.shutdown()
    ray._private.worker._worker_logs_enabled = True


def _knock(address: str) -> None:
    # Ray itself would go on trying for many minutes.
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise Misconfigured(f"--ray takes the head node's HOST:PORT, or auto, not {address!r}.")
    try:
        socket.create_connection((host, port), REACH_S).close()
    except (OSError, UnicodeError) as error:
        raise unreachable(address, error) from None


def places(nodes: list[dict[str, object]], device: str) -> list[Place]:
    """One for each GPU, or if none is there or wanted, for each group of a node's cores."""
    on_gpus, on_cores = [], []
    for node in nodes:
        resources = node["Resources"]
        if node["Alive"] and isinstance(resources, dict):
            where = str(node["NodeID"]), str(node["NodeManagerAddress"])
            on_gpus += [Place(*where, 0)] * int(resources.get("GPU", 0))
            cores = int(resources.get("CPU", 0))
            groups = ceil(cores / MOST_CORES)
            on_cores += [Place(*where, cores // groups) for _ in range(groups)]
    found = {"cpu": on_cores, "cuda": on_gpus}.get(device, on_gpus or on_cores)
    if not found:
        raise Misconfigured(f"The Ray cluster offers no {'GPU' if device == 'cuda' else 'CPU'}. Add a node.")
    return found
