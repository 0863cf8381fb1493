"""What the suites build their audits from."""
