"""Settings, the pipeline, the daemon and the commands."""
