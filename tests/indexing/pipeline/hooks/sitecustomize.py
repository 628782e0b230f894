"""Python loads this into every process that a fault test starts: a weightless encoder, and short waits."""

import os
import signal
import sys
from pathlib import Path

if folder := os.environ.get("FAULT_FOLDER"):
    sys.path.insert(0, str(Path(__file__).parents[4]))
    from indexing.queues import broker, tasks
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

    models.ClipEncoder = lambda name, _: FragileEncoder(name if name == "second" else "fake")
    broker.Broker.send = send
    os.nice = lambda _: 0  # or other tests would starve these
    leases.LEASE_SECONDS, leases._RENEW_SECONDS = 3, 0.5
    if seconds := os.environ.get("FAULT_TIME_LIMIT"):
        object.__setattr__(tasks.EMBED_PHOTOS, "time_limit_seconds", float(seconds))
    __import__("indexing.queues.acknowledging").acknowledging.free_slots_of_failed_acknowledgements()  # TEMPORARY
