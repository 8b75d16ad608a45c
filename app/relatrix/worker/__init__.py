"""Running jobs: a worker takes them from the queue, and gives each a process of its own."""
