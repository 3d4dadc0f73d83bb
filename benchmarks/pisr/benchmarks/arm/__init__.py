"""The benchmark under ARM emulation."""
