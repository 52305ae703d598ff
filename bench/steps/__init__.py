"""What whole optimizer steps cost: the ranks that wait in them, and the loader that balances them."""
