"""The only code that knows the formats of earlier releases.

A model or an export of release 0.1 is read as a model of format 2, which is then upgraded.
"""
