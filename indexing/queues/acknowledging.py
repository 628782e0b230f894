"""Keeps a busy Celery worker alive through a restart of Redis."""


def free_slots_of_failed_acknowledgements() -> None:
    """Call it in a worker's process before Celery starts.

    kombu frees a message's prefetch slot only once Redis has taken the acknowledgement. If Redis is away when the task
    ends, a worker with no free slot never asks it for anything again, and so never learns that it must reconnect.
    """
    from kombu.transport import redis, virtual

    class QoS(redis.QoS):  # type: ignore[misc]
        def ack(self, delivery_tag: str) -> None:
            try:
                super().ack(delivery_tag)
            except Exception:
                virtual.QoS.ack(self, delivery_tag)
                raise

    redis.Channel.QoS = QoS
