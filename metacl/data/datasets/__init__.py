"""Public data sets: one file for each, and a catalogue of their names and class splits."""
