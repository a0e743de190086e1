"""Real servers on loopback, with a model that loads at once."""

import http.client
import json
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np

from tests import toys
from tests.conftest import optional

# The text "hold" keeps the model busy until a line comes on standard input, and "fail" raises.
# Each word "slow" takes 10 ms. Like PyTorch's, the embedder lets in one caller at a time.
SERVER = """
import sys, threading, time
sys.modules["torch"] = sys.modules["sklearn"] = None
from metacl import cli
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.serving import connections, server
embed, lock = TableEmbedder.embed, threading.Lock()
def slowly(embedder, texts, exact=False):
    with lock:
        if "hold" in texts:
            print("holding", flush=True)
            sys.stdin.readline()
        if "fail" in texts:
            raise ZeroDivisionError
        time.sleep(0.01 * sum(text.count("slow") for text in texts))
        return embed(embedder, texts, exact)
TableEmbedder.embed = slowly
exec(sys.argv[1])
cli.main(["serve", "--port", "0", *sys.argv[2:]])
"""
SURE = 1 / (1 + np.exp(-2))  # cosines of 1 and 0, at a temperature of 0.5


class Server:
    def __init__(self, process, log_file):
        self.process, self.url = process, process.stdout.readline().strip()
        self.log = log_file.read_text
        assert self.url, self.log()

    def send(self, start=b""):
        """A bare connection that has sent these bytes."""
        address = urlsplit(self.url)
        connection = socket.create_connection((address.hostname, address.port), timeout=30)
        connection.sendall(start)
        return connection

    def version(self):
        """The model's version, on which a reply, /health and /metrics agree."""
        with self.connect() as connection:
            connection.request("POST", "/predict", '{"inputs": "w1"}')
            version = connection.getresponse().headers["X-Model-Version"]
        assert json.loads(self.ask("/health")[1])["model_version"] == version
        assert self.metric(f'metacl_model_info{{version="{version}"}}') == 1
        return version

    def connect(self):
        return closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30))

    def ask(self, path, body=None, **headers):
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def predict(self, inputs, **parameters):
        status, body = self.ask(
            "/predict", json.dumps({"inputs": inputs, "parameters": parameters})
        )
        return status, json.loads(body)

    def metric(self, name):
        lines = self.ask("/metrics")[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    @contextmanager
    def busy(self, threads):
        held = threads.submit(self.predict, "hold")
        assert self.process.stdout.readline() == "holding\n"
        try:
            yield
        finally:
            print(file=self.process.stdin, flush=True)
        assert held.result()[0] == 200


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(folder, *options, predictor=None, setup=""):
    """A server, whose process first runs the code in `setup`."""
    optional("fastapi")
    (predictor or toys.table_predictor()).save(folder)
    command = [sys.executable, "-c", SERVER, setup, *map(str, [folder, *options])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (log_file := folder.with_suffix(".log")).open("w") as log,
        subprocess.Popen(command, **pipes, stderr=log, text=True) as run,
    ):
        try:
            yield Server(run, log_file)
        finally:
            run.kill()
