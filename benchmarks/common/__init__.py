"""What every benchmark needs: timing, tables, and a way to call peers in their own environments."""
