"""The wire contract, generated from proto/ by `make generate`."""
