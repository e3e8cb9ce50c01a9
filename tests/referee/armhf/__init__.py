"""The referee's parts for 32-bit ARM, which run under an emulator."""
