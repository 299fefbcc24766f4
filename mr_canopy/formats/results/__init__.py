"""What commands write, and later commands read back."""
