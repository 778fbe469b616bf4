"""Times popsim beside the fastest libraries that do the same jobs, and checks that they agree."""
