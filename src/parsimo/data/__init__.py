"""From tables to designs: blocks, outcomes, categories, splines and gaps."""
