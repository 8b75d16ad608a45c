"""The HTTP service: thin routes over the services, and the console."""
