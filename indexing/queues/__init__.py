"""The Celery tasks, and where they run."""
