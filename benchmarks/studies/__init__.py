"""The papers' studies, as sweeps: `paper` at full length, and `cpu` shortened."""
