"""Starts `vllm serve` on the loopback address, and has it score a job's texts.

usage: run_server.py JOB RESULTS
"""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import requests


def option(key, value):
    name = key.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={json.dumps(value)}"


def wait_for(server, port):
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    sys.exit(f"The server ended with status {server.returncode}.")


job = json.loads(Path(sys.argv[1]).read_text())
model = job["arguments"].pop("model")
with socket.create_server(("127.0.0.1", 0)) as spare:
    port = spare.getsockname()[1]
command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model]
command += ["--host=127.0.0.1", f"--port={port}", *(option(*it) for it in job["arguments"].items())]
server = subprocess.Popen(command)
wait_for(server, port)

session = requests.Session()
session.trust_env = False  # A proxy would not reach the server.
request = {"prompt": job["texts"], "max_tokens": 4, "min_tokens": 4, "echo": True, "logprobs": 0}
response = session.post(f"http://127.0.0.1:{port}/v1/completions", json=request, timeout=120)
print(response.status_code, response.text[:200])
response.raise_for_status()
Path(sys.argv[2]).write_text(json.dumps({"complete": response.json()}))
server.terminate()
