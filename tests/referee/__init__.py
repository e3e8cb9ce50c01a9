"""Judges pmcprof's stacks without trusting pmcprof. docs/referee.md has the method."""
