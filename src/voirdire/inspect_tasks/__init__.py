"""The suites as tasks of Inspect, which finds `tasks` through its entry point."""
