"""These modules show operators how a worker is doing: its health, its metrics and its log."""
