"""The seeded data that every contender is given."""
