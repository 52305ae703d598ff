"""Each pretraining framework's own loader, and our adapter. Each runs in an environment of its own."""
