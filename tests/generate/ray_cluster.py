"""Generates on a two-node Ray cluster on loopback, and kills one node while it holds a job.

It is a program of its own, since Ray takes over a process's signal handlers.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

import srdata
from srdata import transforms as T
from srdata._generate.on_ray import self_contained
from tests.generate.support import FORMATS, noisy

OPTIONS = {"copies": 2, "tile": 32}
# A dead node refuses each check at once. The time that a slow one has to answer stays as it is.
QUICK_CHECKS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}


def pipeline_with(function):
    """The same settings, whatever the function. `allow_shift` spares that the calls of a trial."""
    return srdata.Pipeline([*noisy().transforms, T.Apply(lambda image: function(image))], seed=7, allow_shift=True)


def wait_for(path):
    while not path.exists():
        time.sleep(0.05)


def main(folder, cluster, doomed):
    src, caught, doomed_id = folder / "src", folder / "caught", doomed.node_id

    def watch(image):
        if ray.get_runtime_context().get_node_id() == doomed_id:
            caught.touch()
            time.sleep(600)
        wait_for(caught)  # so that the other node cannot do all the work first
        return image

    def kill_the_node():
        wait_for(caught)
        cluster.remove_node(doomed, allow_graceful=False)

    killer = threading.Thread(target=kill_the_node, daemon=True)
    killer.start()
    srdata.generate(src, folder / "node-killed", pipeline_with(watch), ray=cluster.address, **OPTIONS)
    killer.join()
    assert not ray.is_initialized()

    ray.init(cluster.address)
    for format in FORMATS:
        srdata.generate(src, folder / format, noisy(), format=format, ray=True, **OPTIONS)

    srdata.generate(srdata.open_clips(folder / "footage"), folder / "clips", noisy(), ray=True, **OPTIONS)

    def die(image):
        if image.shape[0] == 9:  # one source only
            os.kill(os.getpid(), signal.SIGKILL)
        return image

    try:
        srdata.generate(src, folder / "worker-killed", pipeline_with(die), ray=True, **OPTIONS)
    except srdata.ImageError as error:
        print(error)
    assert ray.is_initialized()


if __name__ == "__main__":
    with self_contained():
        cluster = Cluster(enable_token_auth=False)
        try:
            cluster.add_node(num_cpus=1, include_dashboard=False, _system_config=QUICK_CHECKS)
            main(Path(sys.argv[1]), cluster, cluster.add_node(num_cpus=1))
        finally:
            ray.shutdown()
            cluster.shutdown()
