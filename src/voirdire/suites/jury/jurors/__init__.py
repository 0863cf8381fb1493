"""What `template` and `audit` need for a file of jurors."""
