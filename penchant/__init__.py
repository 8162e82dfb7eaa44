"""The library behind the API, the worker and the command. It knows no HTTP and no process."""
