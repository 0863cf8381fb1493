"""Says how to install an extra. The project is on no package index, so its name alone would not do."""

import json
from importlib.metadata import distribution


def install_command(extra: str) -> str:
    """The command that adds an extra from wherever this copy was installed, as PEP 610 records it."""
    origin = json.loads(distribution("voirdire").read_text("direct_url.json") or "{}")
    if not origin or origin.get("dir_info", {}).get("editable"):
        return f"""`pip install -e ".[{extra}]"` in the project's folder"""
    url = origin["url"]
    if checkout := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # an older pip, such as 23.2, wants a host here
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    return f'`pip install "voirdire[{extra}] @ {url}"`'
