"""How other tools lay out their exports. Each adapter knows one tool, and gives a plain table."""
