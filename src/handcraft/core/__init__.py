"""What every layer needs: errors, checks of arguments, progress, and the one way of writing files."""
