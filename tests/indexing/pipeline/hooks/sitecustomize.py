"""Python loads this into every process that a fault test starts: a weightless encoder, and short waits.

A file in FAULT_FOLDER switches on the fault that it is named after.
"""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

if (folder := os.environ.get("FAULT_FOLDER")) and "resource_tracker" not in sys.orig_argv[-1]:
    sys.path.insert(0, str(Path(__file__).parents[4]))
    from indexing.queues import broker, children, dispatch, tasks
    from recsys_plugin.catalog import leases
    from recsys_plugin.vision import models
    from tests.support.fake_encoder import FakeEncoder

    class FragileEncoder(FakeEncoder):
        """A photo that is not square kills its process."""

        def embed_photos(self, photos):
            if any(photo.width != photo.height for photo in photos):
                os.kill(os.getpid(), signal.SIGKILL)
            return super().embed_photos(photos)

    def send(self, *arguments, once=broker.Broker.send, **options):
        for _ in range(2 if Path(folder, "send twice").exists() else 1):
            once(self, *arguments, **options)

    def call(self, call, patiently=children.Child.call):
        if call.task is tasks.EMBED_PHOTOS and (switch := Path(folder, "one short time limit")).exists():
            switch.unlink()
            call = call._replace(task=replace(call.task, time_limit_seconds=1))
        return patiently(self, call)

    models.ClipEncoder = lambda name, _: FragileEncoder(name if name == "second" else "fake")
    broker.Broker.send, children.Child.call = send, call
    os.nice = lambda _: 0  # or other tests would starve these
    leases.LEASE_SECONDS, leases._RENEW_SECONDS, dispatch._LOST_SECONDS = 3, 0.5, 2
