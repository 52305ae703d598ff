"""One module for each way to pack documents into rows."""
