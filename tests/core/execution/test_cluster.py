"""On a scheduler and worker processes of the test's own, all on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from dask import config
from distributed import Client

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.services.scheduler import SCHEDULER
from morpho_core.execution.cluster import _call_with_version_check, parse_scheduler_address


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    directory, processes = tmp_path_factory.mktemp("dask"), {}
    environment = {**os.environ, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]

    def start_process(name, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *loopback_options]
        processes[name] = subprocess.Popen(
            command, cwd=directory, env=environment, stderr=subprocess.DEVNULL
        )

    def start_worker(name):
        options = ["--name", name, "--no-nanny", "--nthreads", "1", "--local-directory", directory]
        start_process(name, "worker", address, *options)

    try:
        scheduler_file = directory / "scheduler.json"
        start_process("scheduler", "scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")
        )
        address = json.loads(scheduler_file.read_text())["address"]
        yield SimpleNamespace(address=address, processes=processes, start_worker=start_worker)
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_cluster_matches_local_result_and_reports_failures(dask, tmp_path, monkeypatch, capsys):
    with pytest.raises(mc.MorphoError, match="has no workers"):
        mc.Cluster(dask.address, worker_timeout=0.2).submit(os.getpid).result()

    teeth, cluster = mc.simulated_molars(6, vertices=900), mc.Cluster(dask.address)
    dask.start_worker("first")
    assert cluster.submit(os.getpid).result() == dask.processes["first"].pid
    with Client(dask.address, set_as_default=False) as client, ThreadPoolExecutor(1) as thread:
        wait_until(lambda: not any(client.processing().values()))
        running = thread.submit(mc.compare_surfaces, teeth, executor=cluster)
        wait_until(lambda: any(client.processing().values()))
        dask.processes["first"].kill()
        assert not running.done()
        dask.start_worker("second")
        remote, local = running.result(), mc.compare_surfaces(teeth)
    np.testing.assert_array_equal(remote.distances, local.distances)
    np.testing.assert_array_equal(remote.weights, local.weights)

    monkeypatch.setenv("MORPHO_HOME", str(tmp_path))
    monkeypatch.setattr(SCHEDULER, "address", "")
    arguments = ["compare", str(mc.write_meshes(teeth.select(range(3)), tmp_path / "teeth"))]
    assert main([*arguments, "--scheduler", dask.address]) == 0
    assert "3 surfaces compared" in capsys.readouterr().out

    for statement, expected_message in [
        ("raise PermissionError(13, 'Permission denied')", "A worker could not use a file"),
        ("raise ConnectionError", "A worker could not use"),
        ("raise MemoryError", "A worker ran out of memory"),
        ("raise ImportError('no module')", "Install Morpho Workbench"),
        ("raise ValueError('invalid')", r"failed on a worker \(ValueError: invalid\)\.$"),
    ]:
        with pytest.raises(mc.MorphoError, match=expected_message):
            cluster.submit(exec, statement, {}).result(60)
    dask.start_worker("third")
    with pytest.raises(mc.MorphoError, match="2 workers died"):
        cluster.submit(os._exit, 1).result(200)

    cluster = mc.Cluster(dask.address, timeout=1)
    pending = cluster.submit(time.sleep, 200)
    cluster.submit(os.getpid).cancel()
    dask.processes["scheduler"].kill()
    with pytest.raises(mc.MorphoError, match="does not answer"):
        pending.result(120)


def test_local_run_opens_no_socket(tmp_path, monkeypatch):
    # The last test's client may still be trying to reach the scheduler that it lost.
    addresses, existing_threads = [], set(threading.enumerate()) - {threading.current_thread()}

    def record_address(_, address):
        if threading.current_thread() not in existing_threads:
            addresses.append(address)

    for action in ("bind", "connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, action, record_address)
    monkeypatch.setenv("MORPHO_HOME", str(tmp_path))
    mc.Cluster("127.0.0.1:8786")
    directory = mc.write_meshes(mc.simulated_molars(3, vertices=900), tmp_path / "teeth")
    assert main(["compare", str(directory)]) == 0
    assert not addresses


def test_worker_rejects_other_version():
    with pytest.raises(mc.MorphoError, match="same version"):
        _call_with_version_check("0.0.0.1", os.getpid)


@pytest.mark.parametrize("text", ["", "node7", "http://node7:8787/status", "a b:1", "node7:port"])
def test_parse_scheduler_address_rejects_invalid_text(text):
    with pytest.raises(mc.MorphoError, match="not a scheduler's address"):
        parse_scheduler_address(text)


def test_dask_retries_three_times_as_manual_states():
    assert config.get("distributed.scheduler.allowed-failures") == 3
