"""A real Ray cluster of two nodes that speaks only on loopback. As a program, this file is the cluster."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

from support.ollama import free_port


@contextmanager
def two_nodes():
    """Yield the `address`, the `environment` for a driver, the nodes' `cache`, and `kill_node()`."""
    # Not pytest's folder: Ray's socket paths must be short.
    with TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as home:
        from huggingface_hub.constants import HF_HUB_CACHE

        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
            "HOME": home,
            "USERPROFILE": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray then takes loopback for its address, rather than look for a route to the outside.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_health_check_period_ms": "1000",
            "RAY_worker_niceness": "0",
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            "PYTHONPATH": str(Path(__file__).parent.parent),
        }
        cache = Path(home, "nodes")
        with subprocess.Popen(
            [sys.executable, "-m", __name__],
            env=environment | {"HF_ASSETS_CACHE": str(cache)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def kill_node():
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "killed\n"

            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(address=address, environment=environment, cache=cache, kill_node=kill_node)


def main():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
    node["include_log_monitor"] = False
    cluster = Cluster()
    try:
        ports = {"gcs_server_port": free_port(), "dashboard_agent_listen_port": free_port()}
        # Even with the dashboard and statistics off, that process would ask the clouds' metadata services.
        with patch.object(Node, "start_api_server"):
            cluster.add_node(**node, **ports, include_dashboard=False, no_monitor=True)
        second = cluster.add_node(**node)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
