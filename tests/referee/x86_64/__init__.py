"""The referee's parts for x86-64."""
