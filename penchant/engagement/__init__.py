"""What people did with the lists that they were served, as the log of lists tells it."""
