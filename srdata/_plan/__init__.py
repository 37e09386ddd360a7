"""Plans: concrete steps with exact geometry, and the graph of operations that a backend runs for them."""
