"""Each loader's order of the class-sorted rows, for the suite `mixing`."""
