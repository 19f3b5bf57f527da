"""A night's backlog for the real agents, against a provider with faults. See docs/benchmarks.md.

It runs inside the isolation of tests/agents/run, and imports the mock provider from there.
"""
