"""What every layer needs: errors, argument checks, limits, atomic files and the random stream."""
