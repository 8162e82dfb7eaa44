"""The worker: the schedule, job leases and the retrain."""
